import canonicalize from 'canonicalize';
import type { Json, JsonObject } from '../cards/document.js';
import { isMemberOf1_1, isPossibleLaterMember } from './new-members.js';
import { isBlank, projectCard, type Model, type Projection } from './projection.js';
import { toPythonJson, createFloatPredicate } from './python-json.js';
import {
  CARD_0_3,
  CARD_1_0,
  CARD_1_0_WITHOUT_EMPTY_PARAMS,
  CARD_1_0_WITHOUT_SCHEMES,
} from './shapes.js';

interface Form {
  /** If absent, the whole card is signed. */
  model?: Model;
  serialise: (payload: Json, source: string) => string;
}

export interface CanonicalCard extends Projection {
  form: FormName;
  text: string;
}

export const toRfc8785Json = (value: Json): string => canonicalize(value) as string;

const toPydanticJson = (payload: Json, source: string): string =>
  toPythonJson(payload, createFloatPredicate(source));

/** Exactly as A2A section 8.4.1 specifies. */
const SPECIFICATION: Model = { shape: CARD_1_0, shouldPrune: () => false };
const PRUNED: Model = { shape: CARD_1_0, shouldPrune: isBlank };

const defineRfc8785Form = (model: Model): Form => ({ model, serialise: toRfc8785Json });

/** The canonical forms that signers produce. If several give one payload, the first is recorded. */
const FORMS = {
  'as-served': { serialise: toRfc8785Json },
  specification: defineRfc8785Form(SPECIFICATION),
  pruned: defineRfc8785Form(PRUNED),
  // The JavaScript SDK omits `securitySchemes` when it signs a card in its own typed form.
  'pruned-without-schemes': defineRfc8785Form({ ...PRUNED, shape: CARD_1_0_WITHOUT_SCHEMES }),
  'specification-without-empty-params': defineRfc8785Form({
    ...SPECIFICATION,
    shape: CARD_1_0_WITHOUT_EMPTY_PARAMS,
  }),
  'specification-1.1': defineRfc8785Form({ ...SPECIFICATION, isNewMember: isMemberOf1_1 }),
  'pruned-1.1': defineRfc8785Form({ ...PRUNED, isNewMember: isMemberOf1_1 }),
  'specification-later': defineRfc8785Form({
    ...SPECIFICATION,
    isNewMember: isPossibleLaterMember,
  }),
  'pruned-later': defineRfc8785Form({ ...PRUNED, isNewMember: isPossibleLaterMember }),
  // A protobuf Struct stores every number as a float.
  'python-1.1': { model: PRUNED, serialise: (payload) => toPythonJson(payload, () => true) },
  'python-0.3': {
    model: { shape: CARD_0_3, shouldPrune: isBlank },
    serialise: toPydanticJson,
  },
  'python-0.3.23': {
    model: { shape: CARD_0_3, shouldPrune: (value) => !value || isBlank(value) },
    serialise: toPydanticJson,
  },
} satisfies Record<string, Form>;

export type FormName = keyof typeof FORMS;

export const FORM_NAMES = Object.keys(FORMS) as FormName[];

/** `source` is the card's text. Only the `python-0.3` forms read it. */
export function canonicalizeCard(card: JsonObject, form: FormName, source = ''): CanonicalCard {
  const { model, serialise }: Form = FORMS[form];
  const { signatures: _, ...content } = card;
  const projection = model ? projectCard(content, model) : { payload: content, omissions: [] };
  return { ...projection, form, text: serialise(projection.payload, source) };
}
