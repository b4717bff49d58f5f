debian postgresql bind9-dnsutils strace curl
PATH="$PATH:$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)"

python_env reference-clients httpx==0.29.0 dnspython==2.9.2
