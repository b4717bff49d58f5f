import { defineConfig } from 'vite';

// Packs the compiled server with its libraries, which start it faster and in less memory than as
// 2,000 separate modules.
export default defineConfig({
  ssr: {
    noExternal: true,
    // These read or start files that lie beside their own.
    external: ['@electric-sql/pglite', '@electric-sql/pglite-socket', 'tinypool'],
    // The files that Node would load, not a library's variant for bundlers.
    resolve: { conditions: ['node'], mainFields: ['main'] },
  },
  build: {
    ssr: true,
    target: 'esnext',
    outDir: 'dist/server',
    assetsDir: '',
    // A running server may yet load a file of its own build. scripts/prepare.js clears the old ones.
    emptyOutDir: false,
    license: { fileName: 'LICENSES.md' },
    rolldownOptions: {
      input: [
        'build/cli/main.js',
        'build/offload.worker.js',
        'build/platform/database/embedded/pglite.worker.js',
        'build/platform/outbound/transport.worker.js',
        'build/search/text/semantic/model.worker.js',
      ],
      output: {
        // Nest, the OpenAPI document and the offload worker go by the names of classes and functions.
        keepNames: true,
        comments: { legal: false, annotation: false, jsdoc: false },
        // Left readable for stack traces. One wide character would double a file's size in memory.
        minify: {
          compress: false,
          mangle: false,
          codegen: { removeWhitespace: false, asciiOnly: true },
        },
      },
    },
  },
});
