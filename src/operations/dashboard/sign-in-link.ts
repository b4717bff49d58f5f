import { Injectable } from '@nestjs/common';
import { LINK_LIFETIME_MINUTES, SessionsService } from '../../auth/sessions.service.js';
import { Settings } from '../../platform/config/settings.js';

@Injectable()
export class SignInLink {
  constructor(
    private readonly settings: Settings,
    private readonly sessions: SessionsService,
  ) {}

  /** For the operator's terminal. The code is in the fragment, which reaches no proxy's log. */
  async createMessage(): Promise<string> {
    const link = `${this.settings.publicUrl}/ui/#code=${await this.sessions.createSignInLink()}`;
    return `Open the dashboard as admin. This link works once, for ${LINK_LIFETIME_MINUTES} minutes:\n\n  ${link}`;
  }
}
