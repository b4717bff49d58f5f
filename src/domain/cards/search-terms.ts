import { isSmallInput, withOffload } from '../../common/offload.js';
import type { Card, SearchSize } from './card.js';
import type { Json } from './document.js';
import { getFieldTexts, readCardPassages, readPassages, type Passages } from './passages.js';
import { extractKeywords, type Word } from './words.js';

/** Increment this when `buildSearchTerms` returns different terms for the same card. */
const SEARCH_TERMS_VERSION = 1;
const TAGS_FIELD_INDEX = 2;

/**
 * A tokenised card, in the form that is stored beside its profile. The first line is a `Header`,
 * and each other line is a `PassageTerms`, so that a large card is decoded in small steps.
 */
export type SearchTerms = string;

export type SkillLabel = [id: string, name: string];

/** `overviewTags` is the text that `addDeclaredTerms` tokenises together with the declared names. */
type Header = [version: number, skills: SkillLabel[], overviewTags: string];

/**
 * A card's terms are numbered from 0 in order of first occurrence, and `newTerms` are those that
 * first occur in this passage. Each field of `getFieldTexts` lists the numbers of its keywords.
 */
export type PassageTerms = [newTerms: string[], ...fields: number[][]];

type Keyword = Pick<Word, 'term'>;

export interface TokenisedCard {
  searchTerms: SearchTerms;
  searchSize: SearchSize;
}

export function buildSearchTerms(passages: Passages): TokenisedCard {
  const skills = passages.slice(1).map(({ id, name }): SkillLabel => [id, name]);
  const encoder = new TermEncoder([SEARCH_TERMS_VERSION, skills, passages[0].tags.join(' ')]);
  for (const passage of passages)
    encoder.addPassage(getFieldTexts(passage).map(extractCardKeywords));
  return encoder.finish();
}

export function tokeniseCardText(cardText: string): TokenisedCard {
  return buildSearchTerms(readPassages(cardText));
}

export const tokeniseCardTextOffloaded = withOffload(tokeniseCardText, isSmallInput);

/** `value` is the parsed `text` of `card`. */
export function tokeniseCard(card: Card, value: Json): Card {
  return withSearchTerms(card, buildSearchTerms(readCardPassages(value)));
}

export function withSearchTerms(
  card: Card,
  { searchTerms, searchSize }: Partial<TokenisedCard>,
): Card {
  return { ...card, profile: { ...card.profile, searchSize }, searchTerms };
}

/** False for a card that 0.1.0 stored, and for one that another version has tokenised. */
export function isCurrentVersion(searchTerms: SearchTerms | null): searchTerms is SearchTerms {
  return searchTerms?.startsWith(`[${SEARCH_TERMS_VERSION},`) ?? false;
}

export function decodeSkills(searchTerms: SearchTerms): SkillLabel[] {
  return decodeHeader(searchTerms)[1];
}

/** The overview is first. */
export function* decodePassages(searchTerms: SearchTerms): Generator<PassageTerms> {
  for (let start = searchTerms.indexOf('\n') + 1; start < searchTerms.length;) {
    const end = searchTerms.indexOf('\n', start) + 1 || searchTerms.length;
    yield JSON.parse(searchTerms.slice(start, end)) as PassageTerms;
    start = end;
  }
}

/** Equivalent to tokenising the result of `withDeclaredTags`. */
export function addDeclaredTerms(searchTerms: SearchTerms, declaredNames: string[]): SearchTerms {
  const header = decodeHeader(searchTerms);
  const overviewTags = extractCardKeywords([...declaredNames, header[2]].join(' '));
  const encoder = new TermEncoder(header);
  const keywords: Keyword[] = [];
  let isOverview = true;
  for (const [newTerms, ...fields] of decodePassages(searchTerms)) {
    for (const term of newTerms) keywords.push({ term });
    const decoded = fields.map((field) => field.map((number) => keywords[number] as Keyword));
    encoder.addPassage(isOverview ? decoded.with(TAGS_FIELD_INDEX, overviewTags) : decoded);
    isOverview = false;
  }
  return encoder.finish().searchTerms;
}

export const addDeclaredTermsOffloaded = withOffload(addDeclaredTerms, (searchTerms, names) =>
  isSmallInput(searchTerms, ...names),
);

function decodeHeader(searchTerms: SearchTerms): Header {
  return JSON.parse(searchTerms.slice(0, searchTerms.indexOf('\n'))) as Header;
}

function extractCardKeywords(text: string): Keyword[] {
  return extractKeywords(text, 'card');
}

class TermEncoder {
  private readonly numberByTerm = new Map<string, number>();
  /** By term number: the 1-based index of the last passage that contains the term. */
  private readonly lastPassages: number[] = [];
  private readonly lines: string[];
  private readonly size: SearchSize;

  constructor(header: Header) {
    const headerLine = JSON.stringify(header);
    this.lines = [headerLine];
    const labelLength = headerLine.length;
    this.size = { passages: 0, postings: 0, terms: 0, termLength: 0, labelLength };
  }

  addPassage(fields: Keyword[][]): void {
    this.size.passages++;
    const newTerms: string[] = [];
    const numbers = fields.map((field) => field.map(({ term }) => this.addTerm(term, newTerms)));
    this.lines.push(JSON.stringify([newTerms, ...numbers] satisfies PassageTerms));
  }

  finish(): TokenisedCard {
    return { searchTerms: this.lines.join('\n'), searchSize: this.size };
  }

  /** Returns the number of `term`, and appends it to `newTerms` on its first occurrence. */
  private addTerm(term: string, newTerms: string[]): number {
    const { size, lastPassages } = this;
    let number = this.numberByTerm.get(term);
    if (number === undefined) {
      number = size.terms++;
      size.termLength += term.length;
      this.numberByTerm.set(term, number);
      lastPassages.push(0);
      newTerms.push(term);
    }
    if (lastPassages[number] !== size.passages) size.postings++;
    lastPassages[number] = size.passages;
    return number;
  }
}
