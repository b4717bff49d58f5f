export const MAX_CARD_BYTES = 1024 * 1024;
export const MAX_NESTING_DEPTH = 32;
export const MAX_SKILLS = 1000;
export const MAX_CAPABILITIES = 10_000;
export const MAX_INTERFACES = 100;
export const MAX_URL_LENGTH = 2048;
export const MAX_WARNINGS_PER_CODE = 25;

/** Longer text is truncated in agent views. The card itself is served unchanged. */
export const MAX_INDEXED_NAME = 256;
export const MAX_INDEXED_DESCRIPTION = 4096;
export const MAX_SCOPES = 64;
