import { z } from 'zod';
import type { IdentitySettings } from './identity-settings.js';
import { createNumberSchema } from './setting-types.js';

const DELAY_BEHIND_PROXY_SECONDS = 5;

export const shutdownEnvironment = z.object({
  ROLLCALL_SHUTDOWN_DELAY: createNumberSchema(0, 600).optional(),
});

/** Without a proxy no traffic has to drain, so the default is 0 and Ctrl-C exits promptly. */
export function toShutdownDelaySeconds(
  env: z.output<typeof shutdownEnvironment>,
  { trustedProxies }: IdentitySettings,
): number {
  return (
    env.ROLLCALL_SHUTDOWN_DELAY ?? (trustedProxies.length > 0 ? DELAY_BEHIND_PROXY_SECONDS : 0)
  );
}
