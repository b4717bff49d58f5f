import * as fc from 'fast-check';
import {
  coversPublicSuffix,
  parseOriginOrPattern,
  toOriginPattern,
} from '../../../src/platform/outbound/origin-pattern.js';

test.each([
  ['https://till.example.com:443/', 'https://till.example.com'],
  ['HTTPS://*.Example.COM:443/', 'https://*.example.com'],
  ['http://*.retail.svc.cluster.local:8080', 'http://*.retail.svc.cluster.local:8080'],
  ['https://*.bücher.example', 'https://*.xn--bcher-kva.example'],
])('%s is normalised to %s', (text, origin) => {
  expect(parseOriginOrPattern(text)).toEqual({ origin });
});

test.each([
  'https://*',
  'https://*example.com',
  'https://a.*.example.com',
  'https://*.*.example.com',
  'https://*.example.com:*',
  'https://*.example.com/a2a',
  'https://*.0.0.1',
  'https://*.example.com@other.example',
  '*.example.com',
])('%s is rejected', (text) => {
  expect(parseOriginOrPattern(text)).toHaveProperty('error');
});

test.each([
  ['https://*.com', true],
  ['https://*.com.', true],
  ['https://*.co.uk', true],
  ['https://*.github.io', true],
  ['https://*.a.run.app', true],
  ['https://*.compute.amazonaws.com', true],
  ['https://*.internal', true],
  ['https://*.example.co.uk', false],
  ['https://*.team.github.io', false],
  ['http://*.retail.svc.cluster.local:8080', false],
  ['https://github.io', false],
])('%s covers a public suffix: %s', async (origin, expected) => {
  expect(await coversPublicSuffix(origin)).toBe(expected);
});

test('a pattern matches exactly one label under its domain', async () => {
  const labels = fc.array(fc.stringMatching(/^[a-w][a-z0-9]{0,8}$/), { maxLength: 3 });
  await fc.assert(
    fc.property(labels, (prefix) => {
      const origin = `https://${[...prefix, 'example.com'].join('.')}`;
      expect(toOriginPattern(origin) === 'https://*.example.com').toBe(prefix.length === 1);
    }),
  );
});
