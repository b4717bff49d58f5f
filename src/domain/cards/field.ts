import type { Warning } from '../../common/problem.js';
import { joinPath } from '../../common/text.js';
import { isObject, type Json } from './document.js';
import { MAX_WARNINGS_PER_CODE } from './limits.js';

const snakeCaseNames = new Map<string, string>();

export function toSnakeCase(name: string): string {
  return snakeCaseNames.getOrInsertComputed(name, convertToSnakeCase);
}

function convertToSnakeCase(name: string): string {
  return name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
}

/** Limits warnings per code, so that many minor warnings never displace a severe one. */
class WarningCollector {
  private readonly countByCode = new Map<string, number>();

  constructor(private readonly output: Warning[]) {}

  add(code: string, createWarning: () => Warning): void {
    const count = this.countByCode.get(code) ?? 0;
    this.countByCode.set(code, count + 1);
    if (count < MAX_WARNINGS_PER_CODE) this.output.push(createWarning());
  }
}

/**
 * A lenient reader for one path in a card. Null counts as absent, and snake_case as camelCase. A
 * value of the wrong type produces a warning, and is coerced where that is unambiguous.
 */
export class Field {
  private constructor(
    readonly value: Json | undefined,
    private readonly warnings: WarningCollector,
    private readonly parent?: Field,
    private readonly key: string | number = '',
  ) {}

  static createRoot(value: Json, warnings: Warning[]): Field {
    return new Field(value, new WarningCollector(warnings));
  }

  get path(): string {
    return this.parent ? joinPath(this.parent.path, this.key) : '';
  }

  get isPresent(): boolean {
    return this.value !== undefined;
  }

  /** True if the member `name` is present. Unlike `get`, it does not warn about snake_case. */
  has(name: string): boolean {
    return (this.getOwnValue(name) ?? this.getOwnValue(toSnakeCase(name))) !== undefined;
  }

  get(name: string): Field {
    const value = this.getOwnValue(name);
    const snakeCaseValue = value === undefined ? this.getOwnValue(toSnakeCase(name)) : undefined;
    if (snakeCaseValue === undefined) return new Field(value, this.warnings, this, name);
    const field = new Field(snakeCaseValue, this.warnings, this, toSnakeCase(name));
    field.warn('snake_case_key', `A2A spells this "${name}".`);
    return field;
  }

  warnIfMissing(isRequired = true): this {
    if (isRequired && !this.isPresent) this.warn('missing_field', 'A2A requires this field.');
    return this;
  }

  /** Returns the trimmed text, or undefined if it is empty. */
  readText(): string | undefined {
    if (typeof this.value === 'string') return this.value.trim() || undefined;
    this.warnWrongType('a string');
    return typeof this.value === 'number' ? String(this.value) : undefined;
  }

  readBoolean(): boolean {
    if (typeof this.value === 'boolean') return this.value;
    this.warnWrongType('true or false');
    return this.value === 1 || (typeof this.value === 'string' && /^\s*true\s*$/i.test(this.value));
  }

  /** Returns the elements of an array. A non-array value counts as an array of one element. */
  readItems(): Field[] {
    if (!Array.isArray(this.value)) {
      this.warnWrongType('an array');
      return this.isPresent ? [this] : [];
    }
    return this.value
      .map((item, index) => new Field(item, this.warnings, this, index))
      .filter(({ value }) => value !== null);
  }

  readTexts(): string[] {
    return this.readItems()
      .map((item) => item.readText())
      .filter((text) => text !== undefined);
  }

  getKeys(): string[] {
    return isObject(this.value) ? Object.keys(this.value) : [];
  }

  getMembers(): Field[] {
    return this.getKeys().map((key) => new Field(this.getOwnValue(key), this.warnings, this, key));
  }

  warnWrongType(type: string): void {
    if (this.isPresent) this.warn('wrong_type', `This should be ${type}.`);
  }

  warn(code: string, message: string): void {
    this.warnings.add(code, () => ({ code, path: this.path, message }));
  }

  private getOwnValue(name: string): Json | undefined {
    if (!isObject(this.value) || !Object.hasOwn(this.value, name)) return undefined;
    return this.value[name] ?? undefined;
  }
}
