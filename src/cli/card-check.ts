import { isAtLeast, SEVERITIES, type Severity } from '../domain/findings/finding.js';
import { collectFindings } from '../domain/findings/findings.js';
import { loadCard } from './card-source.js';
import { EXIT } from './exit.js';
import { printOutput, type OutputOptions } from './output.js';

export interface CheckOptions extends OutputOptions {
  previous?: string;
  failOn: Severity;
}

export async function runCheck(source: string, options: CheckOptions): Promise<void> {
  const { card } = await loadCard(source);
  const previous = options.previous === undefined ? undefined : await loadCard(options.previous);
  const findings = collectFindings(card, { previous: previous?.card });
  const passed = !findings.some(({ severity }) => isAtLeast(severity, options.failOn));
  if (!passed) process.exitCode = EXIT.failed;

  const { dialect } = card.profile;
  const counts = SEVERITIES.map(
    (level) => `${level} ${findings.filter(({ severity }) => severity === level).length}`,
  );
  printOutput(options, { passed, dialect, findings }, () => [
    ...findings.map(
      ({ severity, code, path, message }) => `${severity.padEnd(8)}${path}: ${message} [${code}]`,
    ),
    `${passed ? 'Passed' : 'Failed'} as a ${dialect} card: ${counts.join(', ')}.`,
  ]);
}
