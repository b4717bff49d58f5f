const { default: Sequencer } = require('@jest/test-sequencer');

/** Files that are slow for their size: they run shared scenarios, or start many processes. */
const SLOW_FILE =
  /\/(typescript-client|python-client|frameworks|faults|lifecycle|backup)\.test\.ts$/;

/** Until it has timings, Jest starts the largest files first, and would end on a slow one alone. */
module.exports = class SlowFirstSequencer extends Sequencer {
  async sort(tests) {
    const getRank = ({ path }) => (SLOW_FILE.test(path) ? 0 : 1);
    return (await super.sort(tests)).toSorted((a, b) => getRank(a) - getRank(b));
  }
};
