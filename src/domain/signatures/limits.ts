/** Later entries of `signatures` are not read. */
export const MAX_SIGNATURES = 16;
/** The maximum number of (signature, enrolled key) pairs that are verified for one card. */
export const MAX_ATTEMPTS = 32;
export const MAX_LISTED_PATHS = 50;
export const MAX_HEADER_LENGTH = 16 * 1024;
export const MAX_KID_LENGTH = 256;
export const MAX_KEYS_PER_SET = 100;
export const MIN_RSA_BITS = 2048;
export const MAX_RSA_BITS = 8192;
