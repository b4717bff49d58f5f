import { UI_ROOT } from '../router.js';

const API_ROOT = new URL('..', UI_ROOT);
const TIMEOUT_MS = 30_000;

export class ApiError extends Error {
  constructor(
    message: string,
    /** Absent if no response was received. */
    readonly status?: number,
    readonly field?: string,
  ) {
    super(message);
  }

  /** True for a status below 500 other than 429, so that an unchanged retry would fail too. */
  get isRejection(): boolean {
    return this.status !== undefined && this.status < 500 && this.status !== 429;
  }
}

/** A problem document or an OAuth error. A proxy's error page has none of these members. */
interface ErrorBody {
  detail?: string;
  field?: string;
  error?: string;
  error_description?: string;
}

/** `target` is relative to the registry's URL. Throws an ApiError unless the status is 2xx. */
export async function sendRequest(target: string, init: RequestInit = {}): Promise<Response> {
  const url = new URL(target, API_ROOT);
  const signal = init.signal ?? AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetch(url, { ...init, signal }).catch(() => {
    throw new ApiError(`${url.host} does not answer.`);
  });
  if (response.ok) return response;
  const body = (await response.json().catch(() => ({}))) as ErrorBody;
  const message = body.detail ?? body.error_description ?? body.error;
  throw new ApiError(
    message ?? `${url.host} answered with HTTP ${response.status}.`,
    response.status,
    body.field,
  );
}

export function toApiError(error: unknown): ApiError {
  if (error instanceof ApiError) return error;
  return new ApiError(error instanceof Error ? error.message : String(error));
}

export async function readJson<ResponseBody>(pending: Promise<Response>): Promise<ResponseBody> {
  return (await (await pending).json()) as ResponseBody;
}
