import type { VNode } from 'preact';
import type { About } from '../api/types.js';
import { useResource } from '../api/use-resource.js';
import { Code } from '../ui/code.js';
import { Loaded } from '../ui/page.js';
import type { AgentProps } from './props.js';
import { buildSnippets } from './snippets.js';

export function Connect({ agent }: AgentProps): VNode {
  return (
    <Loaded resource={useResource<About>('about')}>
      {(about) =>
        buildSnippets(agent, about).map((snippet) => <Code key={snippet.label} {...snippet} />)
      }
    </Loaded>
  );
}
