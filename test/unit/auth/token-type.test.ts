import { classifyToken } from '../../../src/auth/external/token-type.js';

const DASHBOARD = 'dashboard';
const ENTRA = { tid: 'tenant', ver: '2.0', oid: 'object' };
const LOGOUT_EVENTS = { 'http://schemas.openid.net/event/backchannel-logout': {} };

test.each([
  ['access', 'Keycloak before 25', 'JWT', { typ: 'Bearer', azp: 'app', nonce: 'n' }],
  ['access', 'Entra, delegated', 'JWT', { ...ENTRA, azp: 'app', scp: 'read' }],
  [
    'access',
    'Entra, app-only',
    'JWT',
    { ...ENTRA, aud: DASHBOARD, azp: 'app', azpacr: '1', roles: ['r'] },
  ],
  ['access', 'Entra 1.0', 'JWT', { ...ENTRA, ver: '1.0', appid: 'app' }],
  ['access', 'Azure AD B2C', 'JWT', { ver: '1.0', azp: 'app', nonce: 'n', scp: 'read' }],
  ['access', 'Okta', undefined, { ver: 1, jti: 'AT.x', cid: 'app', scp: ['read'] }],
  ['access', 'Auth0', 'JWT', { azp: 'app', gty: 'client-credentials' }],
  ['access', 'Cognito', undefined, { token_use: 'access', client_id: 'app', auth_time: 1 }],
  ['access', 'RFC 9068', 'application/at+JWT', { aud: DASHBOARD, nonce: 'n' }],
  ['access', 'Kubernetes', undefined, { aud: ['rollcall'], 'kubernetes.io': { namespace: 'a' } }],
  ['ID', 'Keycloak', 'JWT', { typ: 'ID', scope: 'openid' }],
  ['ID', 'Entra, without a nonce', 'JWT', { ...ENTRA, roles: ['r'] }],
  ['ID', 'Okta', undefined, { ver: 1, jti: 'ID.x' }],
  ['ID', 'Auth0', 'JWT', { nonce: 'n', sid: 's' }],
  ['ID', 'Cognito', undefined, { token_use: 'id' }],
  ['ID', 'Google', 'JWT', { azp: 'app', at_hash: 'h' }],
  ['ID', 'the hybrid flow', 'JWT', { c_hash: 'h' }],
  ['ID', 'a typed header', 'id_token+jwt', {}],
  ['ID', "the dashboard's sign-in", 'JWT', { aud: DASHBOARD }],
  ['refresh', 'Keycloak', 'JWT', { typ: 'Refresh', scope: 'openid' }],
  ['refresh', 'Keycloak, offline', 'JWT', { typ: 'Offline' }],
  ['refresh', 'PingAM', 'JWT', { token_type: 'Bearer', tokenName: 'refresh_token' }],
  ['logout', 'a typed header', 'logout+jwt', {}],
  ['logout', 'an untyped header', 'JWT', { events: LOGOUT_EVENTS }],
])('recognises the %s token of %s', (expectedType, _, headerType, claims) => {
  expect(classifyToken(headerType, claims, DASHBOARD).type).toBe(expectedType);
});
