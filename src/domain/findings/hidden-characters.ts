import { createFinding, type Finding } from './finding.js';
import { getTextPath, type CardText } from './texts.js';

const BIDI_CONTROL = /[\u202A-\u202E\u2066-\u2069]/u;
const INVISIBLE = /(?![\t\n\r])[\p{Cc}\p{Default_Ignorable_Code_Point}\u2028\u2029\uFFF9-\uFFFB]/u;
const UNPRINTABLE = new RegExp(`[\\t\\n\\r]|${INVISIBLE.source}`, 'gu');
const RIGHT_TO_LEFT = /[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}]/u;
const DIRECTION_MARKS = /[\u200E\u200F\u061C]/gu;

/** Emoji and several scripts cannot be written without invisible characters. */
const ALLOWED_SEQUENCES = new RegExp(
  [
    String.raw`\u{1F3F4}[\u{E0061}-\u{E007A}]{5}\u{E007F}`,
    String.raw`[\p{Extended_Pictographic}\p{Emoji_Modifier}]\uFE0F?\u200D(?=\p{Extended_Pictographic})`,
    String.raw`\p{Emoji}[\uFE0E\uFE0F]`,
    String.raw`\p{sc=Han}\p{Variation_Selector}`,
    String.raw`(?![\p{sc=Latin}\p{sc=Cyrillic}\p{sc=Greek}\p{sc=Han}\p{DI}])[\p{L}\p{M}][\u200C\u200D]`,
    String.raw`[\p{sc=Thai}\p{sc=Khmer}\p{sc=Lao}\p{sc=Myanmar}]\u200B`,
  ].join('|'),
  'gu',
);

/** Detects text that renders differently from what a program or a language model reads. */
export function checkHiddenCharacters(cardText: CardText): Finding | undefined {
  const { text } = cardText;
  if (!INVISIBLE.test(text)) return undefined;

  const [bidiControl] = BIDI_CONTROL.exec(text) ?? [];
  if (bidiControl) {
    const message = `This text contains ${formatCodePoint(bidiControl)}, which changes the order in which text is shown.`;
    return createFinding('error', 'bidirectional_text', getTextPath(cardText), message);
  }
  const textWithoutMarks = RIGHT_TO_LEFT.test(text) ? text.replace(DIRECTION_MARKS, '') : text;
  const [hiddenCharacter] = INVISIBLE.exec(textWithoutMarks.replace(ALLOWED_SEQUENCES, '')) ?? [];
  if (!hiddenCharacter) return undefined;
  const message = `This text contains ${formatCodePoint(hiddenCharacter)}, which is invisible.`;
  return createFinding('error', 'hidden_character', getTextPath(cardText), message);
}

/** Replaces invisible and terminal control characters with `<U+XXXX>`. */
export function escapeHiddenCharacters(text: string): string {
  return text.replace(UNPRINTABLE, (character) => `<${formatCodePoint(character)}>`);
}

function formatCodePoint(character: string): string {
  return `U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, '0')}`;
}
