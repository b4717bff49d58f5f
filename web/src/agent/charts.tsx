import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { InstanceHealth } from '../api/types.js';
import { formatPercentage, formatTime } from '../format.js';

const HOUR_MS = 3_600_000;
const HOUR_COUNT = 24;
/** An hour is amber below GOOD_UPTIME, and red below FAIR_UPTIME. */
const GOOD_UPTIME = 0.99;
const FAIR_UPTIME = 0.9;

interface ChartProps {
  title: string;
  summaryValue: string;
  yLabels: string[];
  xLabels: string[];
  /** The hover text of each slot. The plot is one unit wide per slot, and 100 units high. */
  slotLabels: string[];
  children: ComponentChildren;
}

function Chart({ title, summaryValue, yLabels, xLabels, slotLabels, children }: ChartProps): VNode {
  const [hoveredSlot, setHoveredSlot] = useState<number>();
  return (
    <figure class="chart">
      <figcaption>
        <span class="muted">{title}</span>
        <strong>{slotLabels[hoveredSlot ?? -1] ?? summaryValue}</strong>
      </figcaption>
      <div class="y-axis" aria-hidden="true">
        {yLabels.map((label) => (
          <span key={label}>{label}</span>
        ))}
      </div>
      <svg
        viewBox={`0 0 ${slotLabels.length} 100`}
        preserveAspectRatio="none"
        role="img"
        aria-label={`${title}: ${summaryValue}`}
        onPointerLeave={() => setHoveredSlot(undefined)}
      >
        <path class="grid" d={[0, 50, 100].map((y) => `M0 ${y}H${slotLabels.length}`).join('')} />
        {children}
        {slotLabels.map((_, slot) => (
          <rect
            key={slot}
            class="slot"
            x={slot}
            width={1}
            height={100}
            onPointerEnter={() => setHoveredSlot(slot)}
          />
        ))}
      </svg>
      <div class="x-axis" aria-hidden="true">
        {xLabels.map((label, index) => (
          <span key={index}>{label}</span>
        ))}
      </div>
    </figure>
  );
}

/** A failed probe has no meaningful latency, so it is drawn as a shaded gap in the line. */
export function LatencyChart({ recent }: Pick<InstanceHealth, 'recent'>): VNode {
  const axisMaximum = getAxisMaximum(
    Math.max(...recent.map(({ passed, latencyMs }) => (passed ? latencyMs : 0))),
  );
  const segments: { start: number; heights: number[] }[] = [];
  recent.forEach(({ passed, latencyMs }, slot) => {
    if (passed && !recent[slot - 1]?.passed) segments.push({ start: slot, heights: [] });
    if (passed) segments.at(-1)?.heights.push(100 - (100 * latencyMs) / axisMaximum);
  });
  const buildPath = ({ start, heights }: (typeof segments)[number]): string =>
    `M${start} ${heights[0]}${heights.map((y, index) => `L${start + index + 0.5} ${y}`).join('')}h.5`;
  const formatResult = ({ passed, latencyMs }: (typeof recent)[number]): string =>
    passed ? `${latencyMs} ms` : 'Failed';
  const boundaryProbes = [recent[0], recent.at(-1)].flatMap((probe) => probe ?? []);
  return (
    <Chart
      title="Latency"
      summaryValue={boundaryProbes[1] ? formatResult(boundaryProbes[1]) : '–'}
      yLabels={[axisMaximum, axisMaximum / 2, 0].map((ms) => `${ms} ms`)}
      xLabels={boundaryProbes.map(({ at }) => formatTime(at))}
      slotLabels={recent.map((probe) => `${formatTime(probe.at)} · ${formatResult(probe)}`)}
    >
      <path
        class="failures bad"
        d={recent.map(({ passed }, slot) => (passed ? '' : `M${slot} 0h1v100h-1z`)).join('')}
      />
      <path
        class="area"
        d={segments.map((segment) => `${buildPath(segment)}V100H${segment.start}z`).join('')}
      />
      <path class="trace" d={segments.map(buildPath).join('')} />
    </Chart>
  );
}

export function UptimeChart({
  hours,
  summaryValue,
}: Pick<InstanceHealth, 'hours'> & { summaryValue: string }): VNode {
  const thisHour = Math.floor(Date.now() / HOUR_MS) * HOUR_MS;
  const slots = Array.from({ length: HOUR_COUNT }, (_, slot) => {
    const start = thisHour - (HOUR_COUNT - 1 - slot) * HOUR_MS;
    return { start, uptime: hours.find(({ hour }) => Date.parse(hour) === start)?.uptime };
  });
  return (
    <Chart
      title="Uptime by hour"
      summaryValue={summaryValue}
      yLabels={['100%', '50%', '0%']}
      xLabels={['24 h ago', '12 h ago', 'now']}
      slotLabels={slots.map(
        ({ start, uptime }) =>
          `${formatTime(start)} · ${uptime === undefined ? 'Not probed' : formatPercentage(uptime)}`,
      )}
    >
      {slots.map(({ start, uptime }, slot) => {
        // A minimum height keeps an hour with 0% uptime visible, distinct from one with no probes.
        const height = Math.max(100 * (uptime ?? 1), 4);
        return (
          <rect
            key={start}
            class={`bar ${getUptimeTone(uptime)}`}
            x={slot + 0.12}
            width={0.76}
            y={100 - height}
            height={height}
          />
        );
      })}
    </Chart>
  );
}

function getUptimeTone(uptime: number | undefined): string {
  if (uptime === undefined) return 'vacant';
  return uptime >= GOOD_UPTIME ? 'good' : uptime >= FAIR_UPTIME ? 'warn' : 'bad';
}

/** Rounds `ms` up to a round number whose half, the middle axis label, is also round. */
function getAxisMaximum(ms: number): number {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(ms, 10)));
  return magnitude * ([1, 2, 4, 6].find((step) => step * magnitude >= ms) ?? 10);
}
