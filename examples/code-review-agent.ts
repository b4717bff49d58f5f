// An agent on the official A2A SDK that announces itself. Run it with `npm run example`.
import { announce } from 'a2a-rollcall/client';
import { serveAgent } from './support/serve-agent.js';

const RULES: [RegExp, string][] = [
  [/\beval\(/, 'eval runs its argument as code'],
  [/[^=!]==[^=]/, '== converts types, so prefer ==='],
  [/\bvar\s/, 'var ignores blocks, so prefer const or let'],
];

function* reviewCode(code: string): Iterable<string> {
  const lines = code.split('\n');
  for (const [index, line] of lines.entries()) {
    for (const [pattern, advice] of RULES) {
      if (pattern.test(line)) yield `Line ${index + 1}: ${advice}.`;
    }
  }
  yield `Reviewed ${lines.length} line(s).`;
}

const card = await serveAgent({
  name: 'Code Reviewer',
  description: 'Points out risky constructs in JavaScript.',
  skills: [
    {
      id: 'code-review',
      name: 'Code review',
      description: 'Reviews source code line by line.',
      tags: ['javascript'],
    },
  ],
  respond: reviewCode,
});

// The only Rollcall call that an agent needs. It renews the lease, and releases it on Ctrl-C.
announce(card, { ttl: 10 });
