import { Rollcall } from 'a2a-rollcall/client';
import { OperatorError } from '../common/operator-error.js';

let sharedClient: Rollcall | undefined;

/** Sets the namespace of later requests about agents. Undefined selects ROLLCALL_NAMESPACE. */
export function selectNamespace(namespace: string | undefined): void {
  sharedClient = new Rollcall({ namespace });
}

/** Created lazily, so that an invalid ROLLCALL_URL does not break `serve` or `--help`. */
export function getClient(): Rollcall {
  return (sharedClient ??= new Rollcall());
}

export function callApi<ResponseBody>(
  method: string,
  path: `/${string}`,
  body?: object,
): Promise<ResponseBody> {
  return getClient().request(method, path, { body });
}

/** A template tag that encodes each value as one path segment: route`/agents/${id}`. */
export function route(parts: TemplateStringsArray, ...values: string[]): `/${string}` {
  const invalidSegment = values.find((value) => /^\.{0,2}$/.test(value));
  if (invalidSegment !== undefined)
    throw new OperatorError(`"${invalidSegment}" is not a valid id.`);
  return String.raw(parts, ...values.map(encodeURIComponent)) as `/${string}`;
}
