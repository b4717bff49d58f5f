/** The maximum weight of an SRV record, and so of an instance. */
export const MAX_WEIGHT = 65_535;
/** A weight of 250 or more always rounds within this, which bounds the search in `roundWeights`. */
const MAX_RELATIVE_ERROR = 0.002;

/**
 * Converts `weights` to integers of at most `maxWeight` with the same ratios, scaling them up no
 * more than accuracy requires. If no such integers exist, it returns `scaleWeightsToMax`.
 */
export function roundWeights(weights: readonly number[], maxWeight: number): number[] {
  const distinctWeights = [...new Set(weights)].filter((weight) => weight > 0);
  if (distinctWeights.length === 0) return [...weights];
  const [smallest, largest] = [Math.min(...distinctWeights), Math.max(...distinctWeights)];

  for (let target = Math.max(1, Math.round(smallest)); ; target++) {
    const scale = target / smallest;
    if (Math.round(largest * scale) > maxWeight) return scaleWeightsToMax(weights, maxWeight);
    if (distinctWeights.every((weight) => isNearInteger(weight * scale)))
      return weights.map((weight) => Math.round(weight * scale));
  }
}

/**
 * Scales the largest of `weights`, which must be positive, to `maxWeight`. Each rounding error is
 * carried to the next weight, so the sum of any consecutive weights is accurate to within 1. A
 * weight that scales to less than 1 may become 0.
 */
export function scaleWeightsToMax(weights: readonly number[], maxWeight: number): number[] {
  const scale = maxWeight / Math.max(...weights);
  let carry = 0;
  return weights.map((weight) => {
    if (weight === 0) return 0;
    const exact = weight * scale + carry;
    const rounded = Math.min(Math.max(Math.round(exact), 0), maxWeight);
    carry = exact - rounded;
    return rounded;
  });
}

function isNearInteger(value: number): boolean {
  return Math.abs(Math.round(value) - value) <= value * MAX_RELATIVE_ERROR;
}
