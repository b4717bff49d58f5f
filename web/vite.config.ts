import { defineConfig } from 'vite';

export default defineConfig({
  // The server sets the page's <base>.
  base: './',
  build: {
    outDir: '../dist/ui',
    emptyOutDir: true,
    // The content security policy allows no data: URLs.
    assetsInlineLimit: 0,
    modulePreload: false,
    license: { fileName: 'LICENSES.md' },
  },
});
