debian chromium fonts-inter
