import { useEffect, useState } from 'preact/hooks';
import { getJson } from './client.js';
import { toApiError, type ApiError } from './http.js';

export interface Resource<T> {
  /** After a failed refresh, the last successful result. */
  data?: T;
  error?: ApiError;
  reload: () => void;
}

interface Options<T> {
  /** The polling interval. Polling is paused while the page is hidden. */
  pollIntervalMs?: number;
  /** The resource is refetched whenever this value changes. */
  version?: unknown;
  read?: (path: string) => Promise<T>;
}

export function useResource<T>(
  path: string | undefined,
  { pollIntervalMs, version, read = getJson }: Options<T> = {},
): Resource<T> {
  const [result, setResult] = useState<{ path?: string; data?: T; error?: ApiError }>({});
  const [attempt, setAttempt] = useState(0);

  useEffect(() => {
    if (path === undefined) return undefined;
    let isCurrent = true;
    let timer: number | undefined;
    const load = async (): Promise<void> => {
      try {
        const data = await read(path);
        if (isCurrent) setResult({ path, data });
      } catch (thrown) {
        const error = toApiError(thrown);
        const canKeepData = (previous: typeof result): boolean =>
          previous.path === path && !error.isRejection;
        if (isCurrent)
          setResult((previous) => ({
            path,
            error,
            data: canKeepData(previous) ? previous.data : undefined,
          }));
      }
      schedulePoll();
    };
    const schedulePoll = (): void => {
      if (!isCurrent || !pollIntervalMs) return;
      timer = window.setTimeout(
        () => (document.hidden ? schedulePoll() : void load()),
        pollIntervalMs,
      );
    };
    void load();
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [path, pollIntervalMs, version, attempt]);

  return { ...(result.path === path && result), reload: () => setAttempt((count) => count + 1) };
}
