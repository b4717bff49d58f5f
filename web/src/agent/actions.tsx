import type { VNode } from 'preact';
import { sendMutation } from '../api/client.js';
import { readJson } from '../api/http.js';
import type { AgentHealth, InstanceDetail, Refreshed } from '../api/types.js';
import { usePermissions } from '../auth/session.js';
import { formatPlural } from '../format.js';
import { navigate } from '../router.js';
import { Action } from '../ui/action.js';
import type { AgentProps } from './props.js';

export function isProbed({ probe }: InstanceDetail): boolean {
  return probe !== 'none' && probe !== 'assume';
}

export function AgentActions({ agent, reload }: AgentProps): VNode | null {
  const { hasScope, canManage } = usePermissions();
  if (!canManage(agent.owner)) return null;
  const { id, instances, suspension } = agent;
  const path = `agents/${id}`;
  const hasLeases = instances.some(({ leases, permanent }) => leases > Number(permanent));

  const probe = async (): Promise<string> => {
    const probed = (await readJson<AgentHealth>(sendMutation('POST', `${path}/probe`))).instances;
    reload();
    const passed = probed.filter(({ lastProbe }) => lastProbe.passed);
    return `${passed.length} of ${formatPlural(probed.length, 'instance')} passed the probe.`;
  };
  const refreshCard = async (): Promise<string> => {
    const results = (await readJson<Refreshed>(sendMutation('POST', `${path}/refresh`))).instances;
    reload();
    const failed = results.find(({ result }) => result === 'failed');
    if (failed) throw new Error(failed.error);
    return results.some(({ result }) => result === 'updated')
      ? 'It has a new card.'
      : 'The card has not changed.';
  };
  const setSuspended = async (suspended: boolean, reason?: string): Promise<string> => {
    await sendMutation('PATCH', path, { suspended, reason });
    reload();
    return suspended ? `${id} is suspended.` : `${id} is no longer suspended.`;
  };
  const remove = async (): Promise<string> => {
    await sendMutation('DELETE', `${path}?force=${hasLeases}`);
    navigate('');
    return `${id} has been removed.`;
  };

  return (
    <div class="actions">
      {instances.some(isProbed) && <Action label="Probe now" variant="primary" run={probe} />}
      {instances.some(({ cardSource }) => cardSource) && (
        <Action label="Fetch card" run={refreshCard} />
      )}
      {hasScope('admin') && suspension && <Action label="Resume" run={() => setSuspended(false)} />}
      {hasScope('admin') && !suspension && (
        <Action
          label="Suspend"
          question={`Suspend ${id}?`}
          run={(getField) => setSuspended(true, getField('reason'))}
        >
          <p>It goes offline, and is hidden from all but its owner, until an admin resumes it.</p>
          <label class="field">
            Reason, for its owner
            <input name="reason" maxLength={500} />
          </label>
        </Action>
      )}
      <Action label="Remove" variant="danger" question={`Remove ${id}?`} run={remove}>
        <p>
          This deletes the agent with its cards and their history, and frees its id. It cannot be
          undone.
        </p>
        {hasLeases && (
          <p>
            A running process still holds a lease on it, and will register it again unless it is
            stopped.
          </p>
        )}
      </Action>
    </div>
  );
}

export function InstanceActions({
  agent,
  instance,
  reload,
}: AgentProps & { instance: InstanceDetail }): VNode | null {
  if (!usePermissions().canManage(agent.owner)) return null;
  const path = `agents/${agent.id}/instances/${instance.id}`;
  const isDraining = instance.status === 'draining';
  const toggleDrain = async (): Promise<string> => {
    await sendMutation('PATCH', path, { draining: !isDraining });
    reload();
    return isDraining ? 'The instance is back in service.' : 'The instance is draining.';
  };
  const remove = async (): Promise<string> => {
    await sendMutation('DELETE', path);
    reload();
    return 'The instance has been removed.';
  };
  return (
    <div class="actions">
      <Action label={isDraining ? 'Undrain' : 'Drain'} run={toggleDrain} />
      <Action label="Remove instance" variant="quiet" question="Remove this instance?" run={remove}>
        <p>
          This ends the leases of <code>{instance.url}</code>. A process that still runs will
          register again: drain it to keep callers away.
        </p>
      </Action>
    </div>
  );
}
