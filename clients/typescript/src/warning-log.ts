import type { Warning } from './types.js';

const EXCLUSION_CODES = new Set(['draining', 'suspended', 'pending_approval', 'rule_violation']);
const OPTION_CODES = new Set(['option_ignored', 'option_overruled']);

/** True for the warnings that an announcement logs by itself. */
export function isLoggedWarning({ code }: Warning): boolean {
  return EXCLUSION_CODES.has(code) || OPTION_CODES.has(code);
}

/** Logs each change in an instance's discoverability, and each option not applied, once. */
export class WarningLog {
  private exclusions = new Set<string>();
  private readonly options = new Set<string>();
  private isFailing = false;

  constructor(private readonly log: (message: string) => void = writeToStandardError) {}

  /** `failure` is that of the latest health report, or undefined if the check passed. */
  updateHealth(instanceId: string, failure: string | undefined): void {
    const isFailing = failure !== undefined;
    if (isFailing === this.isFailing) return;
    this.isFailing = isFailing;
    const result = isFailing ? `failed: ${failure}` : 'passes again';
    this.log(`The health check of instance ${instanceId} ${result}.`);
  }

  /** `warnings` are those of the latest registration or renewal. */
  update(instanceId: string, warnings: Warning[] = []): void {
    const previous = this.exclusions;
    this.exclusions = new Set();
    for (const { code, path, message } of warnings) {
      const key = JSON.stringify([code, path, message]);
      if (EXCLUSION_CODES.has(code)) {
        this.exclusions.add(key);
        if (previous.has(key)) continue;
        this.log(`Instance ${instanceId} is not discoverable (${code}). ${message}`);
      } else if (OPTION_CODES.has(code) && !this.options.has(key)) {
        this.options.add(key);
        this.log(`The option "${path}" was not applied (${code}). ${message}`);
      }
    }
    if (previous.size > 0 && this.exclusions.size === 0) {
      this.log(`Instance ${instanceId} is no longer excluded from discovery.`);
    }
  }
}

function writeToStandardError(message: string): void {
  console.error(`rollcall: ${message}`);
}
