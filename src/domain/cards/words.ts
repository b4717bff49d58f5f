import { stem } from 'porter2';
import { STOP_WORDS } from './stop-words.js';
import { TokenCache } from './token-cache.js';

/** A longer token is assumed to be a key or a hash. */
const MAX_WORD_LENGTH = 40;
/** Bounds the memory of the token cache, since an identifier can have many parts. */
const MAX_CACHED_WORDS_PER_TOKEN = 3;

/** Scripts that put no space between words. A change of script ends a word, as it does in Japanese. */
const UNSPACED_SCRIPTS = ['Han', 'Hiragana', 'Katakana', 'Hangul', 'Thai'];
const UNSPACED = UNSPACED_SCRIPTS.map((script) => `\\p{sc=${script}}`);
const ANY_WORD = new RegExp(
  `(${UNSPACED.map((script) => `${script}[${script}ー]*`).join('|')})|` +
    `(?:(?![${UNSPACED.join('')}])[\\p{L}\\p{N}\\p{M}])+(?:\\+\\+|#)?`,
  'gu',
);
/** By ASCII code. */
const IS_ALPHANUMERIC = Array.from({ length: 128 }, (_, code) =>
  /[a-z\d]/i.test(String.fromCharCode(code)),
);
const [PLUS, NUMBER_SIGN] = Buffer.from('+#');
const HAN = /\p{sc=Han}/u;
const ACCENTS = /([\p{sc=Latin}\p{sc=Greek}])\p{M}+/gu;
/** Matches in `parsePDFFile2`, but not in `PDFs` or `a2a`. */
const IDENTIFIER_BOUNDARY =
  /(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[A-Za-z]{3})(?=\d)/;
const LOWERCASE_ASCII_WORD = /^[a-z]+$/;

export interface Word {
  /** In lower case and without accents. */
  readonly text: string;
  readonly term: string;
  readonly isStopWord: boolean;
}

/** A cache: splitting and stemming a token is several times slower than a lookup. */
const wordsByToken = new TokenCache<Word[]>();

/**
 * An identifier produces its parts and itself. Unspaced scripts produce character bigrams and, if
 * `textKind` is `card`, each ideograph too.
 */
export function extractWords(text: string, textKind: 'card' | 'query'): Word[] {
  const words: Word[] = [];
  if (text === '') return words;
  const bytes = Buffer.from(text);
  if (bytes.length === text.length) {
    addAsciiWords(bytes, words);
    return words;
  }
  for (const [token, unspaced] of foldText(text).matchAll(ANY_WORD)) {
    if (unspaced) addUnspacedWords(Array.from(unspaced), textKind, words);
    else addTokenWords(Buffer.from(token), 0, Buffer.byteLength(token), words);
  }
  return words;
}

/** Omits stop words, unless `text` contains only stop words, such as the agent name "IT". */
export function extractKeywords(text: string, textKind: 'card' | 'query'): Word[] {
  const allWords = extractWords(text, textKind);
  const keywords = allWords.filter(({ isStopWord }) => !isStopWord);
  return keywords.length > 0 ? keywords : allWords;
}

/** The form under which a word is indexed. */
export function toTerm(word: string): string {
  return isAlphabetic(word) ? stem(word) : word;
}

export function isAlphabetic(word: string): boolean {
  return LOWERCASE_ASCII_WORD.test(word);
}

/** Splits an identifier such as `shelf_auditV2` into words, for a language model. */
export function splitIdentifier(name: string): string {
  return name.split(IDENTIFIER_BOUNDARY).join(' ').replace(/[_-]+/g, ' ');
}

function foldText(text: string): string {
  // Without this, the compatibility form would join "TM" to the name before it.
  const replaced = text.replaceAll('™', ' ').replaceAll('ß', 'ss');
  return replaced.normalize('NFKD').replace(ACCENTS, '$1').normalize('NFC');
}

/**
 * Finds the same tokens as `ANY_WORD`, several times as fast. It reads bytes, because V8 does not
 * inline `charCodeAt` where it meets many string representations.
 */
function addAsciiWords(bytes: Buffer, words: Word[]): void {
  const { length } = bytes;
  for (let start = 0; start < length;) {
    let end = start;
    while (end < length && IS_ALPHANUMERIC[bytes[end] ?? 0]) end++;
    if (end === start) end++;
    else {
      if (end < length && bytes[end] === NUMBER_SIGN) end += 1;
      else if (end + 1 < length && bytes[end] === PLUS && bytes[end + 1] === PLUS) end += 2;
      addTokenWords(bytes, start, end, words);
    }
    start = end;
  }
}

function addTokenWords(bytes: Buffer, start: number, end: number, words: Word[]): void {
  let tokenWords = wordsByToken.get(bytes, start, end);
  if (!tokenWords) {
    const token = bytes.toString('utf8', start, end);
    tokenWords = splitToken(token);
    if (token.length <= MAX_WORD_LENGTH && tokenWords.length <= MAX_CACHED_WORDS_PER_TOKEN)
      wordsByToken.set(bytes, start, end, tokenWords);
  }
  for (const word of tokenWords) words.push(word);
}

function splitToken(token: string): Word[] {
  const parts = token.split(IDENTIFIER_BOUNDARY);
  return (parts.length > 1 ? [...parts, token] : parts)
    .filter(({ length }) => length <= MAX_WORD_LENGTH)
    .map((part) => toWord(part.toLowerCase()));
}

function addUnspacedWords(characters: string[], textKind: 'card' | 'query', words: Word[]): void {
  characters.forEach((character, index) => {
    if (index > 0) words.push(toWord(`${characters[index - 1]}${character}`));
    if ((textKind === 'card' || characters.length === 1) && HAN.test(character))
      words.push(toWord(character));
  });
}

function toWord(text: string): Word {
  return { text, term: toTerm(text), isStopWord: STOP_WORDS.has(text) };
}
