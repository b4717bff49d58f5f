import type { Warning } from '../../common/problem.js';

/** From most to least severe. */
export const SEVERITIES = ['error', 'warning', 'info'] as const;
export type Severity = (typeof SEVERITIES)[number];

export interface Finding extends Warning {
  severity: Severity;
}

export function createFinding(
  severity: Severity,
  code: string,
  path: string,
  message: string,
): Finding {
  return { severity, code, path, message };
}

export function isAtLeast(severity: Severity, threshold: Severity): boolean {
  return SEVERITIES.indexOf(severity) <= SEVERITIES.indexOf(threshold);
}
