import { OperatorError } from '../../common/operator-error.js';

export interface ProxySettings {
  httpUrl?: string;
  httpsUrl?: string;
  /** The entries of NO_PROXY, in lower case. */
  bypassEntries: string[];
}

/** Returns undefined without Node's opt-in: these variables are often set for other programs. */
export function toProxySettings(variables: NodeJS.ProcessEnv): ProxySettings | undefined {
  const nodeOptions = [...process.execArgv, ...(variables.NODE_OPTIONS?.split(/\s+/) ?? [])];
  if (variables.NODE_USE_ENV_PROXY !== '1' && !nodeOptions.includes('--use-env-proxy'))
    return undefined;
  const readVariable = (name: string): string =>
    (variables[name.toLowerCase()] || variables[name] || '').trim();
  return {
    httpUrl: parseProxyUrl('HTTP_PROXY', readVariable('HTTP_PROXY')),
    httpsUrl: parseProxyUrl('HTTPS_PROXY', readVariable('HTTPS_PROXY')),
    bypassEntries:
      readVariable('NO_PROXY')
        .toLowerCase()
        .match(/[^\s,]+/g) ?? [],
  };
}

function parseProxyUrl(name: string, value: string): string | undefined {
  if (!value) return undefined;
  const url = URL.parse(value.includes('://') ? value : `http://${value}`);
  // The message omits `value`, which may contain a password.
  if (!url || !/^https?:$/.test(url.protocol))
    throw new OperatorError(`${name} must be an http or https URL, such as http://proxy:3128.`);
  return url.href;
}
