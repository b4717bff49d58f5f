import { useEffect, useRef, useState } from 'preact/hooks';

/** Updates at most once per `intervalMs`, to limit the requests that typing or scrolling causes. */
export function useThrottled<T>(value: T, intervalMs: number): T {
  const [throttled, setThrottled] = useState(value);
  const latest = useRef(value);
  latest.current = value;
  const isStale = throttled !== value;
  useEffect(() => {
    const timer = isStale ? setTimeout(() => setThrottled(latest.current), intervalMs) : undefined;
    return () => clearTimeout(timer);
  }, [isStale, throttled, intervalMs]);
  return throttled;
}
