// Jest's ESM mode needs an experimental flag, so tests and sources are compiled to CommonJS.
const sharedOptions = {
  testEnvironment: 'node',
  // Libraries and command hosts outlive a test file.
  testEnvironmentOptions: { globalsCleanup: 'off' },
  transform: {
    '\\.(ts|js)$': [
      '@swc/jest',
      {
        jsc: {
          target: 'esnext',
          parser: { syntax: 'typescript', decorators: true },
          transform: { legacyDecorator: true, decoratorMetadata: true },
        },
        module: { type: 'commonjs' },
      },
    ],
  },
  runtime: '<rootDir>/test/support/jest-runtime.cjs',
  // In Jest's sandbox, each access to a global goes through a proxy. These become local variables.
  sandboxInjectedGlobals: [
    'Array',
    'Buffer',
    'JSON',
    'Map',
    'Math',
    'Number',
    'Object',
    'Set',
    'String',
  ],
  moduleNameMapper: { '^(\\.{1,2}/.*)\\.js$': '$1' },
  modulePathIgnorePatterns: ['<rootDir>/.cache'],
  setupFilesAfterEnv: ['<rootDir>/test/support/setup.ts'],
  globalSetup: '<rootDir>/test/support/global-setup.js',
};

const defineProject = (name) => ({
  ...sharedOptions,
  displayName: name,
  testMatch: [`<rootDir>/test/${name}/**/*.test.ts`],
});

export default {
  testTimeout: 60_000,
  // Most tests wait on a server rather than compute, and each server needs a share of the cores.
  maxWorkers: 4,
  testSequencer: '<rootDir>/test/support/jest-sequencer.cjs',
  projects: [
    // These two need only Node. `api` runs on Postgres if TEST_DATABASE_URL is set.
    defineProject('unit'),
    { ...defineProject('api'), globalSetup: '<rootDir>/test/support/api-global-setup.js' },
    // Needs TEST_DATABASE_URL.
    defineProject('postgres'),
    // Needs external programs and data: see .ci/run.
    defineProject('interop'),
    // Needs a network namespace: see .ci/checks/kubernetes.sh.
    defineProject('kubernetes'),
    // Builds and installs the whole project: see .ci/checks/deployment.sh.
    defineProject('deployment'),
  ],
};
