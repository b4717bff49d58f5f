import * as fc from 'fast-check';

// A fixed seed makes failures reproducible. Set TEST_SEED to generate other inputs.
fc.configureGlobal({ seed: Number(process.env.TEST_SEED ?? 7400), numRuns: 200 });
