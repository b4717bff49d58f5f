import dns2 from 'dns2';

export const { CLASS, EDE, EDNS_OPTION_CODE, HEADER_SIZE, RCODE } = dns2.Packet;
export const TYPE = { ...dns2.Packet.TYPE, SVCB: 64, TSIG: 250, IXFR: 251 } as const;

export type ResponseCode = keyof typeof RCODE;

/** The second word of the header. */
export const FLAG = {
  response: 0x8000,
  opcode: 0x7800,
  authoritative: 0x0400,
  truncated: 0x0200,
  recursionDesired: 0x0100,
  checkingDisabled: 0x0010,
} as const;

/** The low word of an OPT record's TTL. */
export const DNSSEC_OK = 0x8000;

export const MAX_LABEL_BYTES = 63;
export const MAX_NAME_BYTES = 255;

export const PLAIN_UDP_BYTES = 512;
/** Fits the minimum IPv6 MTU, so that no response is fragmented. */
export const MAX_UDP_BYTES = 1232;
/** Below the TCP message limit of 65,535, so that a resolver can add its own records. */
export const MAX_TCP_BYTES = 64_000;
