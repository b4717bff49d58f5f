import { z } from 'zod';
import { quote } from '../../common/text.js';
import { VISIBILITIES } from '../../domain/agents/agent.js';
import { registrationSchema } from '../registration/registration.schemas.js';
import type { Service, ServicePort } from './objects.js';

/** Without `rollcall/port`, a Service with several ports uses the first of these that it has. */
const DEFAULT_PORT_NAMES = ['a2a', 'http', 'https'];
/** A second slash or a backslash after the first slash would make the path name another host. */
const CARD_PATH = /^\/(?!\/)[^\s\\#]*$/;

const annotationsSchema = z.strictObject({
  'rollcall/id': z.string().optional(),
  'rollcall/port': z.string().optional(),
  'rollcall/card-path': z
    .string()
    .regex(CARD_PATH, 'must be a path that starts with one "/"')
    .default('/'),
  'rollcall/visibility': z
    .enum(VISIBILITIES, `must be one of ${VISIBILITIES.join(', ')}`)
    .optional(),
  'rollcall/capabilities': z
    .string()
    .transform((text) => text.split(',').filter((name) => name.trim() !== ''))
    .pipe(registrationSchema.shape.capabilities.unwrap())
    .default([]),
  'rollcall/endpoint': z.enum(['pods', 'service'], 'must be "pods" or "service"').default('pods'),
  // These have an effect only as labels. Some tools copy labels to annotations.
  'rollcall/discover': z.string().optional(),
  'rollcall/namespace': z.string().optional(),
});

export type Annotations = z.output<typeof annotationsSchema>;

/** Throws if `rollcall/id`, or without it the Service's name, is not a valid agent id. */
export function parseAgentId({ name, annotations }: Service): string {
  const id = annotations['rollcall/id'] ?? name;
  const [issue] = registrationSchema.shape.id.safeParse(id).error?.issues ?? [];
  if (issue) throw new Error(`The id ${quote(id)} ${issue.message}. Set "rollcall/id" to another.`);
  return id;
}

/** Throws on an invalid value or an unknown name, since a misspelling could expose an agent. */
export function parseAnnotations({ annotations }: Service): Annotations {
  const { data, error } = annotationsSchema.safeParse(annotations);
  if (data) return data;
  const messages = error.issues.map((issue) =>
    issue.code === 'unrecognized_keys'
      ? `Unknown annotation ${issue.keys.map(quote).join(', ')}.`
      : `Invalid annotation "${String(issue.path[0])}": ${issue.message}.`,
  );
  throw new Error(messages.join(' '));
}

/** `reference` is a port's name, its number or its `targetPort`, in that order of precedence. */
export function selectPort(ports: ServicePort[], reference: string | undefined): ServicePort {
  if (ports.length === 0) throw new Error('The Service has no TCP port.');
  const findPort = (member: keyof ServicePort, value: string): ServicePort | undefined =>
    ports.find((port) => port[member]?.toString() === value);
  const candidates =
    reference === undefined
      ? [
          ports.length === 1 && ports[0],
          ...DEFAULT_PORT_NAMES.map((name) => findPort('name', name)),
        ]
      : (['name', 'port', 'targetPort'] as const).map((member) => findPort(member, reference));
  const selected = candidates.find(Boolean);
  if (selected) return selected;

  const cause =
    reference === undefined
      ? `The Service has no port named ${DEFAULT_PORT_NAMES.join(', ')}.`
      : `The Service has no TCP port ${quote(reference)}.`;
  const choices = ports.map(({ name, port }) => name || port).join(', ');
  throw new Error(`${cause} Set "rollcall/port" to one of ${choices}.`);
}

export function getScheme({ name, port, appProtocol }: ServicePort): 'http' | 'https' {
  const usesTls = appProtocol ? appProtocol === 'https' : port === 443 || /^https(-|$)/.test(name);
  return usesTls ? 'https' : 'http';
}
