import * as fc from 'fast-check';
import { parseAddress, type Address } from '../../../src/common/networks.js';
import {
  parseEgressPolicy,
  type EgressPolicy,
} from '../../../src/platform/config/egress-policy.js';
import { getEgressRejection } from '../../../src/platform/outbound/egress-rule.js';

// The rule is a pure function of an address: these tests open no socket.
function getRejection(allowList: string, ip: string, host = ip) {
  const policy = parseEgressPolicy(allowList.split(',')) as EgressPolicy;
  return getEgressRejection(policy, host, parseAddress(ip) as Address);
}

describe('the egress rule', () => {
  test.each([
    ['public', '93.184.215.14', 'example.com'],
    ['public', '2606:4700::1', 'example.com'],
    ['10.0.0.0/8', '10.1.2.3', 'agent.corp'],
    ['10.0.0.0/8', '::ffff:10.1.2.3', 'agent.corp'],
    ['fd00::/8', 'fd12::1', 'agent.corp'],
    ['agent.corp', '10.1.2.3', 'Agent.Corp.'],
    ['*.svc.cluster.local', '10.1.2.3', 'a.b.svc.cluster.local'],
  ])('%s allows %s for %s', (allowList, ip, host) => {
    expect(getRejection(allowList, ip, host)).toBeUndefined();
  });

  test.each([
    '127.0.0.1',
    '10.0.0.1',
    '172.16.0.1',
    '192.168.0.1',
    '100.64.0.1',
    '198.18.0.1',
    '240.0.0.1',
    '::1',
    'fd12::1',
    '::ffff:127.0.0.1',
    '::7f00:1',
    '64:ff9b::a00:1',
    '2002:a00:1::',
  ])('public does not allow %s', (ip) => {
    expect(getRejection('public', ip)).toMatch(/add .* to ROLLCALL_EGRESS_ALLOW/);
  });

  test.each(['corp.example', 'evilcorp.example', 'a.corp.example.org'])(
    '*.corp.example does not allow %s, and the rejection names the entries to add',
    (host) => {
      expect(getRejection('*.corp.example', '10.0.0.1', host)).toContain(
        `add ${host} or 10.0.0.1/32`,
      );
    },
  );

  const allowAll = 'public,0.0.0.0/0,::/0,agent.corp';

  test.each([
    '0.0.0.0',
    '::',
    'fe80::1',
    '224.0.0.1',
    '255.255.255.255',
    'fd00:ec2::254',
    '100.100.100.200',
    '168.63.129.16',
  ])('no setting allows %s', (ip) => {
    expect(getRejection(allowAll, ip, 'agent.corp')).toContain('never connects');
  });

  test('no setting allows a link-local address, in any notation', async () => {
    const prefixes = fc.constantFrom('', '::ffff:', '64:ff9b::');
    await fc.assert(
      fc.property(prefixes, fc.nat(255), fc.nat(255), (prefix, thirdOctet, fourthOctet) => {
        expect(
          getRejection(allowAll, `${prefix}169.254.${thirdOctet}.${fourthOctet}`, 'agent.corp'),
        ).toContain('never');
      }),
    );
  });

  test.each(['10.0.0.0/33', '10.0.0', 'http://agent.corp', '*', 'agent.corp:80'])(
    'the invalid entry %s is returned as the error',
    (entry) => {
      expect(parseEgressPolicy(['public', entry])).toBe(entry);
    },
  );
});
