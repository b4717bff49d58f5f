import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { callApi } from '../api/client.js';
import { readJson } from '../api/http.js';
import type { Preview, Registered } from '../api/types.js';
import { navigate } from '../router.js';
import { Action } from '../ui/action.js';
import { Chips, TrustMark, type Tone } from '../ui/badges.js';
import { Findings } from '../ui/findings.js';
import { onSubmit, useTask } from '../ui/forms.js';
import { Empty, DescriptionList, Notice, PageHeader, Panel, Skeleton } from '../ui/page.js';
import { buildRequestBody } from './request-body.js';

const OPTIONS = ['id', 'endpoint', 'probe', 'visibility'];

const NOTICE_BY_OUTCOME: Record<Preview['outcome'], [Tone, string]> = {
  created: ['good', 'This would register a new agent.'],
  unchanged: ['info', 'This is already registered, and would change nothing.'],
  updated: ['info', 'This would update an agent that is already registered.'],
  held: ['warn', 'This card would wait for an admin to approve it.'],
  refused: ['bad', 'This would be refused.'],
};

interface PreviewResult {
  body: string;
  preview: Preview;
}

export function RegisterPage(): VNode {
  const [previewResult, setPreviewResult] = useState<PreviewResult>();
  const editCount = useRef(0);
  const task = useTask();
  const invalidatePreview = (): void => {
    editCount.current++;
    setPreviewResult(undefined);
  };
  const submitPreview = onSubmit((getField, data) =>
    task.run(async () => {
      invalidatePreview();
      const initialEditCount = editCount.current;
      const body = buildRequestBody(
        data.get('source') as string,
        Object.fromEntries(OPTIONS.map((name) => [name, getField(name)])),
      );
      const preview = await readJson<Preview>(callApi('agents/preview', { method: 'POST', body }));
      if (initialEditCount === editCount.current) setPreviewResult({ body, preview });
    }),
  );

  return (
    <>
      <PageHeader
        title="Register an agent"
        lead="Check a card, then register it for good. An agent that announces itself needs none of this."
      />
      <div class="columns even">
        <form class="panel panel-body stack" onSubmit={submitPreview} onInput={invalidatePreview}>
          <label class="field">
            The agent's URL, or its card as JSON or YAML
            <textarea
              name="source"
              class="mono"
              rows={16}
              required
              spellcheck={false}
              placeholder="https://agent.example.com"
            />
          </label>
          <div class="field-grid">
            <label class="field">
              Id
              <input name="id" placeholder="From the card's name" />
            </label>
            <label class="field">
              Endpoint
              <input name="endpoint" placeholder="From the card" />
            </label>
            <label class="field">
              Probe
              <select name="probe">
                <option value="">Default</option>
                <option value="a2a">An A2A request</option>
                <option value="card">Fetch its card</option>
                <option value="assume">Assume it is healthy</option>
                <option value="none">None</option>
              </select>
            </label>
            <label class="field">
              Visibility
              <select name="visibility">
                <option value="">Default</option>
                <option value="public">Public</option>
                <option value="internal">Internal</option>
                <option value="restricted">Restricted</option>
              </select>
            </label>
          </div>
          <div class="actions">
            <button class={`button ${previewResult ? '' : 'primary'}`}>Check</button>
          </div>
        </form>
        <div class="stack" aria-live="polite">
          {task.error && (
            <Notice tone="bad">
              {task.error.message} {task.error.field && <code>{task.error.field}</code>}
            </Notice>
          )}
          {previewResult ? (
            <Report {...previewResult} />
          ) : task.isRunning ? (
            <Skeleton />
          ) : (
            <div class="panel">
              <Empty icon="verified" title="Nothing is saved until you say so">
                <p>
                  A check shows the card's findings, who signed it, and any rule that would refuse
                  it.
                </p>
              </Empty>
            </div>
          )}
        </div>
      </div>
    </>
  );
}

function Report({ body, preview }: PreviewResult): VNode {
  const [tone, message] = NOTICE_BY_OUTCOME[preview.outcome];
  const register = async (): Promise<string> => {
    const { agent } = await readJson<Registered>(callApi('agents', { method: 'POST', body }));
    navigate(`agents/${agent.id}`);
    return `${agent.id} is registered.`;
  };
  const warnings = preview.warnings.map((warning) => ({ ...warning, severity: 'info' as const }));
  return (
    <>
      <Notice tone={tone}>
        <strong>{message}</strong> {preview.refusal?.detail}
      </Notice>
      <Panel
        title={preview.name}
        aside={!preview.refusal && <Action label="Register" variant="primary" run={register} />}
      >
        <div class="panel-body">
          <DescriptionList
            items={{
              Id: preview.id,
              Version: preview.version,
              Endpoint: <code>{preview.endpoint}</code>,
              Trust: (
                <>
                  <TrustMark trust={preview.trust} />
                  <p class="muted">{preview.trustReason}</p>
                </>
              ),
              Capabilities: <Chips items={preview.capabilities} />,
            }}
          />
        </div>
      </Panel>
      <Panel title="Findings">
        <Findings findings={[...preview.findings, ...warnings]} />
      </Panel>
    </>
  );
}
