import type { VNode } from 'preact';
import { getCardPath, getText } from '../api/client.js';
import type { Detail } from '../api/types.js';
import { useResource, type Resource } from '../api/use-resource.js';
import { useRoute } from '../router.js';
import { Chips } from '../ui/badges.js';
import { Code } from '../ui/code.js';
import { Empty, Loaded } from '../ui/page.js';
import type { AgentProps } from './props.js';
import { readSkills, type Skill } from './skills.js';

const MAX_EXAMPLES = 3;

export function getCardDigest({ cardUrl }: Pick<Detail, 'cardUrl'>): string {
  return new URL(cardUrl).searchParams.get('digest') ?? '';
}

export function shortenDigest(digest: string): string {
  return digest.replace(/^\w+:/, '').slice(0, 12);
}

function useCard(id: string, digest: string): Resource<string> {
  return useResource(getCardPath(id, digest), { read: getText });
}

export function CardView({ agent }: AgentProps): VNode {
  return <RawCard id={agent.id} digest={useRoute().query.get('digest') ?? getCardDigest(agent)} />;
}

/** The copy button copies the stored text, so that its signature still verifies. */
export function RawCard({ id, digest }: { id: string; digest: string }): VNode {
  const formatJson = (text: string): string =>
    text.trim().includes('\n') ? text : JSON.stringify(JSON.parse(text), null, 2);
  return (
    <Loaded resource={useCard(id, digest)}>
      {(text) => (
        <Code label={`Card ${shortenDigest(digest)}`} text={text} json={formatJson(text)} />
      )}
    </Loaded>
  );
}

export function Skills({ agent }: AgentProps): VNode {
  return (
    <Loaded resource={useCard(agent.id, getCardDigest(agent))}>
      {(text) => {
        const skills = readSkills(JSON.parse(text) as Record<string, unknown>);
        if (skills.length === 0)
          return <Empty icon="capabilities" title="The card lists no skills" />;
        return (
          <div class="cards">
            {skills.map((skill, index) => (
              <SkillPanel key={index} {...skill} />
            ))}
          </div>
        );
      }}
    </Loaded>
  );
}

function SkillPanel({ id, name, description, tags, examples }: Skill): VNode {
  return (
    <section class="panel panel-body stack">
      <div>
        <h2>{name}</h2>
        <p class="muted mono small">{id}</p>
      </div>
      <p>{description}</p>
      {examples.slice(0, MAX_EXAMPLES).map((example, index) => (
        <blockquote key={index}>{example}</blockquote>
      ))}
      <Chips items={tags} />
    </section>
  );
}
