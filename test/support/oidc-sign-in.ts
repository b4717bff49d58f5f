/** The redirect URI of the client `dashboard` in `oidc-provider.js`. It is never requested. */
export const CALLBACK_URL = 'http://127.0.0.1/callback';

/** Submits the provider's login and consent forms, and returns the query of the callback. */
export async function submitSignInForms(authorizationUrl: string | URL): Promise<URLSearchParams> {
  const cookies = new Map<string, string>();
  const prompts = ['login', 'consent'];
  let url = new URL(authorizationUrl);
  const { origin } = url;
  while (url.origin === origin) {
    const isForm = url.pathname.startsWith('/interaction/');
    const form = isForm && { prompt: prompts.shift() ?? '', login: 'ada' };
    const { headers } = await fetch(url, {
      ...(form && { method: 'POST', body: new URLSearchParams(form) }),
      headers: { cookie: [...cookies.values()].join('; ') },
      redirect: 'manual',
    });
    for (const [cookie = ''] of headers.getSetCookie().map((line) => line.split(';')))
      cookies.set(cookie.split('=')[0] ?? '', cookie);
    url = new URL(headers.get('location') ?? CALLBACK_URL, url);
  }
  return url.searchParams;
}
