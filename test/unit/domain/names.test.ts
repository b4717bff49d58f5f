import * as fc from 'fast-check';
import { toAgentId, toCapabilityKey, DNS_LABEL } from '../../../src/domain/cards/names.js';

const anyName = fc.oneof(
  fc.string({ unit: 'grapheme', maxLength: 90 }),
  fc.string({ unit: fc.constantFrom(...'abAB09 _.-/+#éÉßøİ代'.split('')), maxLength: 90 }),
);

describe('toCapabilityKey', () => {
  test.each([
    ['code-review', ['Code Review', 'code_review', 'code.review', ' CODE--review ', 'code–review']],
    ['analisis', ['análisis', 'ANÁLISIS', 'ana\u0301lisis']],
    ['strasse', ['Straße', 'STRAẞE']],
    ['lodz', ['Łódź']],
    ['ci-cd', ['CI/CD', 'ＣＩ／ＣＤ', 'ｃｉ＿ｃｄ']],
    ['payments', ['Ｐａｙｍｅｎｔｓ', '𝐩𝐚𝐲𝐦𝐞𝐧𝐭𝐬', 'pay\u00adments', 'payments\u200b']],
  ])('folds spellings into %s', (key, names) => {
    expect(names.map(toCapabilityKey)).toEqual(names.map(() => key));
  });

  test.each([
    [['C', 'C++', 'C#']],
    [['翻译', '天气', '翻译 agent', 'agent']],
    [['か', 'が']],
    [['и', 'й']],
    [['codeReview', 'code-review']],
    [[`${'x'.repeat(79)}a`, `${'x'.repeat(79)}b`]],
  ])('gives %j distinct keys', (names) => {
    expect(new Set(names.map(toCapabilityKey)).size).toBe(names.length);
  });

  test('folds the names that need a hash, too', () => {
    expect(toCapabilityKey('C++ Review')).toBe(toCapabilityKey('c++_review'));
    expect(toCapabilityKey('ΟΔΟΣ.Α')).toBe(toCapabilityKey('οδος α'));
  });

  test('returns a DNS label and is idempotent', async () => {
    await fc.assert(
      fc.property(anyName, (name) => {
        const key = toCapabilityKey(name);
        expect(key).toMatch(DNS_LABEL);
        expect(toCapabilityKey(key)).toBe(key);
      }),
    );
  });

  test('ignores case and Unicode normal form', async () => {
    await fc.assert(
      fc.property(anyName, (name) => {
        expect(toCapabilityKey(name.toUpperCase())).toBe(toCapabilityKey(name));
        expect(toCapabilityKey(name.normalize('NFD'))).toBe(toCapabilityKey(name.normalize('NFC')));
      }),
    );
  });
});

describe('toAgentId', () => {
  test('removes insignificant punctuation', () => {
    expect(toAgentId("Ana's Weather Agent (v2)!")).toBe('anas-weather-agent-v2');
  });

  test('keeps the id of a full-width name, which stored agents have', () => {
    expect(toAgentId('Ｂｏｔ')).toBe('x-d46098c16fea');
  });

  test('does not merge agents whose names differ in meaning', () => {
    const ids = ['C++ Agent', 'C# Agent', '天气 Agent', '翻译 Agent'].map(toAgentId);
    expect(new Set(ids).size).toBe(4);
  });
});
