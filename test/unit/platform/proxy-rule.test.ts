import * as fc from 'fast-check';
import { toProxySettings } from '../../../src/platform/config/proxy-settings.js';
import { getProxyUrl } from '../../../src/platform/outbound/proxy-rule.js';

const ENV = { NODE_USE_ENV_PROXY: '1', HTTPS_PROXY: 'http://secure:1', HTTP_PROXY: 'plain:2' };

const getProxyHost = (url: string, env = {}) =>
  getProxyUrl(toProxySettings({ ...ENV, ...env }), new URL(url))?.host;

test.each([
  ['https://a.test', {}, 'secure:1'],
  ['http://a.test', {}, 'plain:2'],
  ['http://a.test', { HTTP_PROXY: '' }, undefined],
  ['https://a.test', { https_proxy: 'http://lower:3' }, 'lower:3'],
  ['https://a.test', { NODE_USE_ENV_PROXY: undefined }, undefined],
  ['https://a.test', { NODE_USE_ENV_PROXY: '0' }, undefined],
  ['https://a.test', { NODE_USE_ENV_PROXY: '', NODE_OPTIONS: '--use-env-proxy' }, 'secure:1'],
])('%s with %j uses the proxy %s', (url, env, expected) => {
  expect(getProxyHost(url, env)).toBe(expected);
});

test.each([
  ['*', 'a.test', true],
  ['other.test, A.test', 'a.test.', true],
  ['a.test', 'b.a.test', true],
  ['.a.test', 'b.a.test', true],
  ['*.a.test', 'b.a.test', true],
  ['a.test', 'ba.test', false],
  ['a.test:443', 'a.test', true],
  ['a.test:8443', 'a.test', false],
  ['10.0.0.0/8', '10.1.2.3', true],
  ['10.0.0.0/8', '11.1.2.3', false],
  ['2.3', '10.1.2.3', false],
  ['::1', '[::1]', true],
  ['[::1]:8443', '[::1]:8443', true],
])('NO_PROXY "%s" for %s is %s', (noProxy, host, isDirect) => {
  expect(getProxyHost(`https://${host}`, { NO_PROXY: noProxy }) === undefined).toBe(isDirect);
});

test('a name in NO_PROXY matches a prefixed name only at a label boundary', async () => {
  await fc.assert(
    fc.property(fc.stringMatching(/^[a-z]{1,8}\.test$/), (domain) => {
      expect(getProxyHost(`https://a.${domain}`, { NO_PROXY: domain })).toBeUndefined();
      expect(getProxyHost(`https://a${domain}`, { NO_PROXY: domain })).toBe('secure:1');
    }),
  );
});

test('a proxy of another scheme is rejected by name, without its password', () => {
  expect(() => toProxySettings({ ...ENV, HTTPS_PROXY: 'socks5://user:secret@proxy' })).toThrow(
    /^HTTPS_PROXY must be an http or https URL(?!.*secret)/,
  );
});
