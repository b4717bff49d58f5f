import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout } from 'node:timers/promises';
import { readStoredCard } from '../src/domain/cards/read-card.js';
import { collectFindings } from '../src/domain/findings/findings.js';
import { signCard } from '../src/domain/signatures/sign-card.js';
import { generateSigningKey } from '../src/domain/signatures/signing-key.js';
import { verifyCard } from '../src/domain/signatures/verify-card.js';
import { getMedian, printResult } from './support/report.js';

const SIZES = [
  { skillCount: 5, wordCount: 20, runCount: 500 },
  { skillCount: 60, wordCount: 20, runCount: 100 },
  { skillCount: 1000, wordCount: 75, runCount: 5 },
];

export async function run(): Promise<void> {
  const key = await generateSigningKey('ES256');
  const keys = [{ signer: 'bench', jwk: key.publicJwk }];

  for (const { skillCount, wordCount, runCount } of SIZES) {
    const { text } = await signCard(readStoredCard(buildCardText(skillCount, wordCount)), key);
    const card = readStoredCard(text);
    const size = `${Math.round(card.profile.bytes / 1024)} KiB`;
    const cases = [
      ['as served', text, 'valid'],
      ['pruned', text.replace('{', '{"iconUrl":"",'), 'valid'],
      ['edited, so in every form', text.replace('Bench', 'Other'), 'invalid'],
    ] as const;
    for (const [name, variant, expected] of cases) {
      await measureOperation(`verify ${size}, ${name}`, runCount, async () => {
        const { outcome } = await verifyCard(variant, keys);
        if (outcome !== expected)
          throw new Error(`Case "${name}": expected ${expected}, got ${outcome}.`);
      });
    }
    await measureOperation(`findings ${size}`, runCount, () =>
      collectFindings(card, { previous: card }),
    );
  }
}

async function measureOperation(
  label: string,
  runCount: number,
  work: () => unknown,
): Promise<void> {
  const delayHistogram = monitorEventLoopDelay({ resolution: 1 });
  const durationsMs: number[] = [];
  delayHistogram.enable();
  for (let run = 0; run <= runCount; run++) {
    await setTimeout(1);
    const start = performance.now();
    await work();
    durationsMs.push(performance.now() - start);
  }
  delayHistogram.disable();
  printResult(`${label}: median`, getMedian(durationsMs), 'ms');
  printResult(`${label}: maximum stall`, delayHistogram.max / 1e6, 'ms');
}

function buildCardText(skillCount: number, wordCount: number): string {
  return JSON.stringify({
    name: 'Bench',
    description: 'An agent to time verification with.',
    version: '1.0.0',
    supportedInterfaces: [
      { url: 'https://agent.example.com/', protocolBinding: 'JSONRPC', protocolVersion: '1.0' },
    ],
    capabilities: { streaming: true },
    defaultInputModes: ['text/plain'],
    defaultOutputModes: ['text/plain'],
    skills: Array.from({ length: skillCount }, (_, index) => ({
      id: `skill-${index}`,
      name: `Skill ${index}`,
      description: 'revisión '.repeat(wordCount),
      tags: ['review', `tag-${index}`],
      examples: ['Review this change.'],
    })),
  });
}
