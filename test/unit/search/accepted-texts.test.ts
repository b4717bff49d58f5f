import * as fc from 'fast-check';
import { embedAcceptedTexts } from '../../../src/search/text/semantic/accepted-texts.js';
import { RejectedInputError } from '../../../src/search/text/semantic/embedder.js';

const toVector = (text: string): Int8Array => Int8Array.of(text.length);

test('exactly the rejected texts have no vector, whatever the maximum batch size is', async () => {
  const textsArbitrary = fc.array(fc.string({ maxLength: 12 }), { minLength: 1, maxLength: 32 });
  await fc.assert(
    fc.asyncProperty(textsArbitrary, fc.integer({ min: 1, max: 32 }), async (texts, maxSize) => {
      const isTooLong = (text: string): boolean => text.length > 8;
      const embed = (batch: string[]) =>
        batch.length > maxSize || batch.some(isTooLong)
          ? Promise.reject(new RejectedInputError('HTTP 413'))
          : Promise.resolve(batch.map(toVector));
      expect(await embedAcceptedTexts(embed, texts)).toEqual(
        texts.map((text) => (isTooLong(text) ? undefined : toVector(text))),
      );
    }),
  );
});

test('a model that rejects every request is an outage, and no text is given up', async () => {
  const embed = () => Promise.reject(new RejectedInputError('HTTP 400'));
  await expect(embedAcceptedTexts(embed, ['a', 'b', 'c'])).rejects.toThrow('HTTP 400');
});
