import { Child } from '../support/processes.js';
import { useTemporaryDirectory } from '../support/temporary-directory.js';

const { write } = useTemporaryDirectory();

const NAMESPACE_SCRIPT = `
  ip link set lo up
  mount --bind "$1" /etc/resolv.conf
  mount --bind "$2" /etc/hosts
  shift 2
  exec "$@"`;
const UNSHARE_ARGUMENTS = [
  '--map-root-user',
  '--mount',
  '--net',
  'sh',
  '-ec',
  NAMESPACE_SCRIPT,
  'sh',
];
const DRIVER_COMMAND = [
  process.execPath,
  '--import',
  'tsx',
  'test/interop/slow-host-names.driver.ts',
];

test('unanswered DNS queries do not delay the probes of other host names', async () => {
  const expectedReasons = {
    'fast.example.test': 'a2a_reply',
    'short.team': 'a2a_reply',
    'in-hosts-file': 'a2a_reply',
    localhost: 'a2a_reply',
    'missing.example.test': 'host_not_found',
  };
  const { code, stdout, stderr } = await new Child(
    'unshare',
    [
      ...UNSHARE_ARGUMENTS,
      write('resolv.conf', 'nameserver 127.0.0.1\nsearch svc.cluster.test\noptions ndots:5\n'),
      write('hosts', '127.0.0.1 localhost in-hosts-file\n'),
      ...DRIVER_COMMAND,
      ...Object.keys(expectedReasons),
    ],
    // The shared Postgres is outside the network namespace.
    { TEST_DATABASE_URL: undefined },
  ).result();

  expect({ code, stderr }).toMatchObject({ code: 0 });
  expect(JSON.parse(stdout)).toEqual(expectedReasons);
});
