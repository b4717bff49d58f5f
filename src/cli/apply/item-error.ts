import { RollcallError } from 'a2a-rollcall/client';
import { OperatorError } from '../../common/operator-error.js';
import { Problem } from '../../common/problem.js';

/** False for an error that would fail every item, such as an unreachable registry. */
export function isItemError(error: unknown): error is Error {
  return (
    error instanceof Problem ||
    error instanceof OperatorError ||
    (error instanceof RollcallError && error.code === 'card_unavailable') ||
    (error instanceof RollcallError && error.isRefusal && error.status !== 401)
  );
}
