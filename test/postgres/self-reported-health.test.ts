import { assertSuccess } from '../support/api.js';
import { buildCard } from '../support/cards.js';
import { useRollcall } from '../support/fixtures.js';
import { Rollcall } from '../support/rollcall.js';

const first = useRollcall({ ROLLCALL_PUBLIC_URL: 'https://registry.example.com' });

test('a report holds on a replica that starts later, and any replica can withdraw it', async () => {
  const { lease } = await first.admin.register({ card: buildCard('reporter') });
  const renewLease = async ({ admin }: Rollcall, health: string) =>
    assertSuccess(await admin.put(`/leases/${lease.id}`, { health }));
  await renewLease(first, 'unhealthy');

  const { ROLLCALL_HTTP_PORT: _http, ROLLCALL_DNS_PORT: _dns, ...sharedEnv } = first.env;
  const second = await Rollcall.start(sharedEnv);
  try {
    expect((await second.admin.getAgent('reporter')).reason).toBe('reported_unhealthy');
    for (let round = 0; round < 5; round++) {
      await renewLease(first, 'unhealthy');
      await renewLease(second, 'healthy');
      expect((await second.admin.getAgent('reporter')).status).toBe('healthy');
    }
  } finally {
    await second.stop();
  }
});
