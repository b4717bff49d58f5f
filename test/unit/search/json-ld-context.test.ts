import { compactEntry } from '../../../src/domain/ard/terms.js';

test('a context that many entries share is indexed once', () => {
  const getDefinition = jest.fn(() => 'https://agenticresourcediscovery.org/ns#identifier');
  const context = [Object.defineProperty({}, 'id', { get: getDefinition, enumerable: true })];
  const entries = ['a', 'b', 'c'].map((id) => compactEntry({ '@context': context, id }));
  expect(entries.map(({ identifier }) => identifier)).toEqual(['a', 'b', 'c']);
  expect(getDefinition).toHaveBeenCalledTimes(1);
});
