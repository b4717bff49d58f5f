import { execFileSync } from 'node:child_process';
import * as fc from 'fast-check';
import { parseDocument } from '../../../src/domain/cards/document.js';
import { quoteShellWord, buildSnippets } from '../../../web/src/agent/snippets.js';
import { buildRequestBody } from '../../../web/src/register/request-body.js';

const SYNTAX = [...`'"\`\\$;&|*?~#!= \n\t(){}[]`.split(''), '$(echo x)', '`echo x`', '$HOME'];
const unit = fc.oneof(
  fc.constantFrom(...SYNTAX),
  fc.string({ unit: 'grapheme', minLength: 1, maxLength: 2 }),
);
const shellSyntaxText = fc.string({ unit });

/** Returns the arguments that /bin/sh passes to the commands in `script`. Only built-ins can run. */
function getShellWords(script: string) {
  const stubs = `show() { printf '%s\\0' "$@"; }; curl() { show "$@"; }; dig() { show "$@"; }; rollcall() { echo token; }`;
  const output = execFileSync('/bin/sh', ['-c', `${stubs}\n${script}`], {
    env: { PATH: '/absent' },
  });
  return output.toString().split('\0').slice(0, -1);
}

test('quoteShellWord quotes arbitrary text as one shell word', async () => {
  await fc.assert(
    fc.property(fc.array(shellSyntaxText, { minLength: 1 }), (texts) => {
      expect(getShellWords(`show ${texts.map(quoteShellWord).join(' ')}`)).toEqual(texts);
    }),
    { numRuns: 50 },
  );
});

test('a capability stays one value in every snippet', async () => {
  const about = {
    version: '1',
    url: 'http://[::1]:7400',
    dns: { zone: 'agents.internal', port: 53 },
  };
  await fc.assert(
    fc.property(fc.string({ unit, minLength: 1 }), (capability) => {
      const snippets = buildSnippets(
        { id: 'a', capabilities: [capability], visibility: 'public' },
        about,
      );
      const [, curl = '', , dig, ...programs] = snippets.map(({ text }) => text);
      const [, header, url = '', ...rest] = getShellWords(`${curl}\n${dig}`);
      expect(header).toBe('Authorization: Bearer token');
      expect(Object.fromEntries(new URL(url).searchParams)).toEqual({
        capability,
        status: 'healthy',
      });
      expect(rest).toEqual(['@::1', '-p', '53', `_a2a._tcp.${capability}.agents.internal`, 'SRV']);
      const literals = programs.map((program) => /find\(([^\n]*)\);?\n/.exec(program)?.[1] ?? '');
      expect(literals.map((literal) => JSON.parse(literal))).toEqual([capability, capability]);
    }),
    { numRuns: 50 },
  );
});

test.each([
  ['JSON', ' {"name": "A", "description": "B\\n---\\n"}\n'],
  ['YAML', 'name: A\ndescription: |\n  B\n  ---\n'],
  ['indented YAML', '\n  name: A\n  description: |\n    B\n    ---\n'],
  ['YAML with a header', '\uFEFF%YAML 1.2\n# Ours\n--- # Card\nname: A\ndescription: "B\\n---\\n"'],
])('pasted %s gives the same card with and without options', (_, input) => {
  const parseBody = (options: Record<string, string>) =>
    parseDocument(Buffer.from(buildRequestBody(input, options))).value;
  const card = { name: 'A', description: 'B\n---\n' };
  expect(parseBody({ id: '' })).toEqual(card);
  expect(parseBody({ id: 'a' })).toEqual({ id: 'a', card });
});
