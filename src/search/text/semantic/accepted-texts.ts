import { RejectedInputError } from './embedder.js';

/** A model that rejects this text rejects every request, as with a wrong model name. */
const CONTROL_TEXT = 'hello';

export type Embed = (texts: string[]) => Promise<Int8Array[]>;

/** Bisects a rejected batch. The result has undefined for each text that the model rejects alone. */
export async function embedAcceptedTexts(
  embed: Embed,
  texts: string[],
): Promise<(Int8Array | undefined)[]> {
  try {
    return await embed(texts);
  } catch (error) {
    if (!(error instanceof RejectedInputError)) throw error;
  }
  if (texts.length === 1) {
    await embed([CONTROL_TEXT]);
    return [undefined];
  }
  const middle = Math.ceil(texts.length / 2);
  const firstHalf = await embedAcceptedTexts(embed, texts.slice(0, middle));
  return [...firstHalf, ...(await embedAcceptedTexts(embed, texts.slice(middle)))];
}
