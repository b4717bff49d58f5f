import type { ProxySettings } from '../config/proxy-settings.js';
import type { TransportRequest, TransportResult } from './transport.js';

export interface TransportWorkerData {
  /** The input of `parseEgressPolicy`, whose result cannot be cloned. */
  egressEntries: string[];
  proxy?: ProxySettings;
  keepAliveOriginCount: number;
}

export type RequestBatch = [id: number, request: TransportRequest][];

/** A body is a latin1 string: the clone of a pooled `Buffer` would copy the whole pool. */
export type ResultBatch = [id: number, result: TransportResult<string>][];
