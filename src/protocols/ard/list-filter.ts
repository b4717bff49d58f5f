import { z } from 'zod';
import { Problem } from '../../common/problem.js';
import { quote } from '../../common/text.js';

/** ARD specifies no grammar, only the example `type = '…' AND createdAfter > '…'`. */
const CLAUSE_PATTERN =
  /([\w.]+)\s*([=>])\s*(?:'((?:[^']|'')*)'|"([^"]*)"|([^\s'"=>]+))(?:\s+AND\s+(?=\S)|$)/iy;
const ORDER_PATTERN = /^(\w+)(?:\s+(ASC|DESC))?$/i;
const ORDER_FIELDS = new Map<string, ListOrder['field']>([
  ['identifier', 'identifier'],
  ['displayName', 'displayName'],
  ['display_name', 'displayName'],
  ['name', 'displayName'],
  ['createdAt', 'createdAt'],
  ['created_at', 'createdAt'],
  ['updatedAt', 'updatedAt'],
  ['updated_at', 'updatedAt'],
]);
const timeSchema = z.union([z.iso.date(), z.iso.datetime({ offset: true })]);

export interface ListFilter {
  constraints: [field: string, values: string[]][];
  /** In milliseconds since the epoch. */
  createdAfter: number;
  updatedAfter: number;
}

export interface ListOrder {
  field: 'identifier' | 'displayName' | 'createdAt' | 'updatedAt';
  direction: 1 | -1;
}

export function parseListFilter(expression = ''): ListFilter {
  const text = expression.trim();
  const filter: ListFilter = { constraints: [], createdAfter: -Infinity, updatedAfter: -Infinity };
  for (let offset = 0; offset < text.length; offset = CLAUSE_PATTERN.lastIndex) {
    CLAUSE_PATTERN.lastIndex = offset;
    const [, field, operator, singleQuoted, doubleQuoted, unquoted = ''] =
      CLAUSE_PATTERN.exec(text) ?? [];
    if (field === undefined)
      throw createInvalidFieldError(
        'filter',
        `expected field = 'value', joined by AND, at ${quote(text.slice(offset))}`,
      );

    const value = singleQuoted?.replaceAll("''", "'") ?? doubleQuoted ?? unquoted;
    if (field === 'createdAfter' || field === 'updatedAfter') {
      if (!timeSchema.safeParse(value).success)
        throw createInvalidFieldError(
          'filter',
          `${field} must be a date such as 2027-01-31, or a time with its zone`,
        );
      filter[field] = Math.max(filter[field], Date.parse(value));
    } else if (operator === '=') {
      filter.constraints.push([
        field === 'publisherId' ? 'publisher' : field,
        splitValues(field, value),
      ]);
    } else {
      throw createInvalidFieldError(
        'filter',
        'only createdAfter and updatedAfter support the > operator',
      );
    }
  }
  return filter;
}

/** Commas separate alternatives (Appendix A). A name may contain one, so `value` itself is kept too. */
function splitValues(field: string, value: string): string[] {
  if (!value.includes(',')) return [value];
  const alternatives = value.split(',').map((alternative) => alternative.trim());
  return field === 'metadata.status' ? alternatives : [value, ...alternatives];
}

/** Omits the fields that cannot affect the order: repeated ones, and those after `identifier`. */
export function parseListOrder(expression = ''): ListOrder[] {
  const orders: ListOrder[] = [];
  for (const clause of (expression.trim() || 'identifier').split(',')) {
    const [, name = '', direction] = ORDER_PATTERN.exec(clause.trim()) ?? [];
    const field = ORDER_FIELDS.get(name);
    if (field === undefined)
      throw createInvalidFieldError(
        'orderBy',
        `expected identifier, displayName, createdAt or updatedAt, then ASC or DESC, at ${quote(clause)}`,
      );
    if (!orders.some((order) => order.field === field || order.field === 'identifier'))
      orders.push({ field, direction: direction?.toUpperCase() === 'DESC' ? -1 : 1 });
  }
  return orders;
}

function createInvalidFieldError(field: string, reason: string): Problem {
  return new Problem('invalid_request', `${field}: ${reason}.`, { field });
}
