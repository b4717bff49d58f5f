export function printResult(label: string, value: number, unit: string): void {
  const formattedValue = value.toLocaleString('en', { maximumSignificantDigits: 3 });
  console.log(`${label.padEnd(64)}${formattedValue.padStart(10)} ${unit}`);
}

export function getPercentile(values: number[], fraction: number): number {
  const sorted = values.toSorted((a, b) => a - b);
  return sorted[Math.min(sorted.length - 1, Math.floor(sorted.length * fraction))] ?? NaN;
}

export function getMedian(values: number[]): number {
  return getPercentile(values, 0.5);
}
