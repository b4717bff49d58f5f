/** The directories of `src`. Each may import only those after it. */
const LAYERS = [
  'cli',
  'operations',
  'protocols',
  'events',
  'dns',
  'search',
  'ingestion',
  'health',
  'verification',
  'registry',
  'auth',
  'platform',
  'domain',
  'common',
];

const toPattern = (directories) => `^src/(${directories.join('|')})/`;
/** The files directly in `src` assemble the server from all the layers. */
const ROOT_FILES = '^src/[^/]+$';

export default {
  forbidden: [
    ...LAYERS.slice(1).map((layer, index) => ({
      name: `${layer}-imports-upward`,
      severity: 'error',
      from: { path: toPattern([layer]) },
      to: { path: [toPattern(LAYERS.slice(0, index + 1)), ROOT_FILES] },
    })),
    {
      name: 'directory-has-no-layer',
      severity: 'error',
      from: {},
      to: { path: '^src/', pathNot: [toPattern(LAYERS), ROOT_FILES] },
    },
    { name: 'file-cycle', severity: 'error', from: {}, to: { circular: true } },
    {
      name: 'unresolved-import',
      severity: 'error',
      from: {},
      to: { path: '^\\.', couldNotResolve: true },
    },
    {
      name: 'domain-imports-framework',
      severity: 'error',
      from: { path: toPattern(['domain', 'common']) },
      to: { path: '^node_modules/(@nestjs|@prisma|pg|fastify)/' },
    },
  ],
  options: {
    parser: 'swc',
    doNotFollow: { path: 'node_modules' },
    exclude: { path: '/generated/' },
    enhancedResolveOptions: { exportsFields: ['exports'], conditionNames: ['import', 'node'] },
  },
};
