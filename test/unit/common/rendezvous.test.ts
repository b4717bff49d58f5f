import { selectMember } from '../../../src/common/rendezvous.js';

describe('rendezvous hashing', () => {
  const keys = Array.from({ length: 6000 }, (_, index) => `agent-${index}/instance`);
  const members = ['host/0.0.0.0:7401', 'host/0.0.0.0:7402', 'host/0.0.0.0:7403'];

  test.each(members)('assigns about a third of the keys to %s', (member) => {
    expect(
      keys.filter((key) => selectMember(key, members) === member).length / keys.length,
    ).toBeCloseTo(1 / 3, 1);
  });

  test('reassigns only the keys of a removed member', () => {
    const moved = keys.filter(
      (key) => selectMember(key, members) !== selectMember(key, members.slice(1)),
    );
    expect(new Set(moved.map((key) => selectMember(key, members)))).toEqual(
      new Set(members.slice(0, 1)),
    );
  });
});
