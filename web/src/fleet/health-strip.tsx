import type { VNode } from 'preact';
import type { InstanceHealth } from '../api/types.js';

const BAR_COUNT = 30;
const BAR_PITCH = 5;

/** The recent probes, newest on the right. A failure differs in height as well as in colour. */
export function HealthStrip({ recent = [] }: { recent?: InstanceHealth['recent'] }): VNode {
  const probes = recent.slice(-BAR_COUNT);
  const slots = Array.from(
    { length: BAR_COUNT },
    (_, index) => probes[index - BAR_COUNT + probes.length]?.passed,
  );
  const buildBarsPath = (result: boolean | undefined, inset: number): string =>
    slots
      .map((passed, index) =>
        passed === result ? `M${index * BAR_PITCH + 2} ${inset}V${22 - inset}` : '',
      )
      .join('');
  const passedCount = probes.filter(({ passed }) => passed).length;
  const label =
    probes.length > 0 ? `${passedCount} of the last ${probes.length} probes passed` : 'No probes';
  return (
    <svg class="strip" viewBox={`0 0 ${BAR_COUNT * BAR_PITCH} 22`} role="img" aria-label={label}>
      <title>{label}</title>
      <path class="vacant" d={buildBarsPath(undefined, 5)} />
      <path class="good" d={buildBarsPath(true, 5)} />
      <path class="bad" d={buildBarsPath(false, 2)} />
    </svg>
  );
}
