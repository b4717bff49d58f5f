import type { Diagnosis } from '../health/health.schemas.js';
import { alignColumns } from './output.js';

const MAX_DIAGNOSES_SHOWN = 10;

export function getDiagnosisFields(diagnosis: Diagnosis | undefined): Record<string, string> {
  if (!diagnosis) return {};
  const { cause, address, fix } = diagnosis;
  return { Cause: cause, ...(address && { Address: address }), Fix: fix };
}

/** One block for each instance that has a diagnosis, separated by empty lines. */
export function formatDiagnoses(instances: { id: string; diagnosis?: Diagnosis }[]): string[] {
  const diagnosed = instances.filter(({ diagnosis }) => diagnosis);
  const blocks = diagnosed
    .slice(0, MAX_DIAGNOSES_SHOWN)
    .map(({ id, diagnosis }) =>
      alignColumns(Object.entries({ Instance: id, ...getDiagnosisFields(diagnosis) })),
    );
  const omittedCount = diagnosed.length - blocks.length;
  if (omittedCount > 0)
    blocks.push([`${omittedCount} more instances have a diagnosis: see --json.`]);
  return blocks.flatMap((lines, index) => (index > 0 ? ['', ...lines] : lines));
}
