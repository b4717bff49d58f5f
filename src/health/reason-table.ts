export interface Explanation {
  cause: string;
  fix: string;
}

const CHECK_LOGS = "Check the agent's logs, and those of any proxy in front of it.";

/** The cause and the likely fix for each `reason` that calls for action. */
const EXPLANATION_BY_REASON = new Map<string, Explanation>(
  Object.entries({
    auth_required: {
      cause:
        'The endpoint asks for credentials and serves no card without them, so a proxy may be answering for a stopped agent.',
      fix: 'Store a valid credential for its origin with PUT /credentials/{name}, or serve the card without authentication.',
    },
    bad_redirect: {
      cause: 'The endpoint redirects too many times, from https to http, or to an invalid URL.',
      fix: 'Register the final URL as "endpoint", or make the agent honour X-Forwarded-Proto.',
    },
    card_not_found: {
      cause: "The agent's card is no longer served, so the agent was probably deleted or moved.",
      fix: 'Redeploy the agent, register its new "cardUrl", or remove this instance.',
    },
    card_rejected: {
      cause: "An admin rejected the agent's card.",
      fix: 'Register a corrected card, or ask an admin to approve this one.',
    },
    connection_closed: {
      cause: 'The server closed the connection without a response.',
      fix: "Check that the URL's scheme and the card's binding are those of the port, and that the process is not crashing.",
    },
    connection_refused: {
      cause: 'No process listens at the address.',
      fix: 'Start the agent. If it is running, check its port, and that it listens on an address other than loopback.',
    },
    drained: {
      cause: 'An operator drained the instance.',
      fix: 'Set "draining" to false with PATCH /agents/{id}/instances/{instance} to return it to discovery.',
    },
    egress_forbidden: {
      cause: "The registry's egress policy forbids the address.",
      fix: 'Add it to ROLLCALL_EGRESS_ALLOW, or register with "probe": "none" and a "ttl".',
    },
    evidence_stale: {
      cause: 'No replica has probed the instance recently.',
      fix: 'Check the replicas and the probe lag in GET /status.',
    },
    grpc_error: {
      cause: 'The gRPC server returned an error instead of an A2A response.',
      fix: CHECK_LOGS,
    },
    host_not_found: {
      cause: 'The registry cannot resolve the host name.',
      fix: 'Correct the DNS record, or register an "endpoint" whose name resolves in the registry\'s network.',
    },
    http_429: {
      cause: 'The endpoint throttles the probes, so they give no evidence.',
      fix: 'Exempt the registry from the rate limit, or raise "probeInterval".',
    },
    instance_removed: {
      cause: "The agent's last instance was removed.",
      fix: 'Register the agent again, or delete it if it is retired.',
    },
    lease_expired: {
      cause:
        'The process stopped renewing its lease: it crashed, was killed or cannot reach the registry.',
      fix: "Check the process's exit status and logs, and restart it. If it is running, check its connection to the registry and its credentials.",
    },
    lease_released: {
      cause: 'The process released its lease, as it does when it shuts down cleanly.',
      fix: 'Start the agent again, or delete it if it is retired.',
    },
    network_error: {
      cause: 'The request failed before a valid response arrived.',
      fix: "Check the route from the registry to the address, and that the port serves the card's binding.",
    },
    no_probe_or_lease: {
      cause: 'The instance has neither a probe nor a "ttl", so nothing shows that it is up.',
      fix: 'Register it with a "probe", or with a "ttl" that the agent renews. Use "probe": "assume" if it scales to zero.',
    },
    not_a2a: {
      cause: 'A server responds at the address, but not as this A2A agent.',
      fix: 'Check the path and the binding in the card, or register the right "endpoint". An agent without the task method must serve its card.',
    },
    not_a_card: {
      cause: 'The card URL returns a document that is not an Agent Card.',
      fix: 'Register the right "cardUrl". If it returns a sign-in page, store a credential for its origin.',
    },
    not_probed_yet: {
      cause: "The instance's first probe has not finished.",
      fix: 'Wait a few seconds, or probe it with POST /agents/{id}/probe.',
    },
    pending_approval: {
      cause: "An admission rule requires approval of the agent's card.",
      fix: 'Ask an admin to approve it.',
    },
    reply_too_large: {
      cause: 'The response exceeds the size limit, so it is probably not from an agent.',
      fix: 'Check that the URL is that of the agent.',
    },
    reported_unhealthy: {
      cause: "The agent's own health check reports a failure.",
      fix: "Fix the dependency that fails, such as the agent's model. The instance recovers when its next renewal reports healthy.",
    },
    rule_violation: {
      cause: 'An admission rule excludes the instance from discovery.',
      fix: 'Register a card and an endpoint that satisfy the rule, or ask an admin to change the rule.',
    },
    suspended: {
      cause: 'An admin suspended the agent.',
      fix: 'Ask an admin to resume it.',
    },
    timeout: {
      cause: 'The address did not respond in time.',
      fix: 'Check for a firewall that drops packets, and for an overloaded process. Use "probe": "assume" if the agent scales to zero.',
    },
    tls_error: {
      cause: 'The TLS handshake failed.',
      fix: "Check the certificate's expiry and host names, and that the port serves TLS. For a private CA, store it in a credential.",
    },
    token_unavailable: {
      cause: 'The registry cannot get an OAuth token for the endpoint, so probes give no evidence.',
      fix: 'Check the token endpoint, and "oauth" in the credential. The log has the provider\'s error.',
    },
    unexpected_auth: {
      cause: 'The endpoint asks for credentials, but the card declares no security scheme.',
      fix: 'Declare "securitySchemes" in the card, or store a credential for its origin with PUT /credentials/{name}.',
    },
    wrong_agent: {
      cause:
        "The endpoint serves another agent's card, so that agent probably took over the address.",
      fix: 'Remove this instance, or register the right "endpoint". If the served card is this agent\'s, register with its name as "servedName".',
    },
    wrong_protocol_version: {
      cause: 'The endpoint does not serve the A2A version that its card declares.',
      fix: 'Correct "protocolVersion" in the card, or upgrade the agent\'s A2A library.',
    },
  }),
);

const ROUTE_MISSING: Explanation = {
  cause: 'so the agent was deleted, or the path is wrong.',
  fix: 'Check that the agent is still deployed at this path, and that any gateway has a route to it.',
};
const ACCESS_DENIED: Explanation = {
  cause: 'so it requires a credential, or rejects the stored one.',
  fix: 'Store a valid credential for its origin with PUT /credentials/{name}.',
};

/** For the reasons `http_<status>`. It takes precedence over `EXPLANATION_BY_STATUS_CLASS`. */
const EXPLANATION_BY_STATUS: Record<string, Explanation> = {
  401: ACCESS_DENIED,
  403: ACCESS_DENIED,
  404: ROUTE_MISSING,
  405: {
    cause: "so the path does not accept the probe's HTTP method.",
    fix: 'Check the path and the binding in the card, or register the right "endpoint".',
  },
  410: ROUTE_MISSING,
};

/** For the reasons `http_<status>`, by the first digit of the status. */
const EXPLANATION_BY_STATUS_CLASS: Record<string, Explanation> = {
  3: {
    cause: 'which the probe does not follow.',
    fix: 'Register the URL that it redirects to. If that is a sign-in page, store a credential for the origin.',
  },
  4: {
    cause: "so the agent or a gateway rejects the probe's request.",
    fix: `Check the binding and the protocol version in the card. ${CHECK_LOGS}`,
  },
  5: { cause: 'so the agent is failing, or a proxy cannot reach it.', fix: CHECK_LOGS },
};

/** Returns undefined for a reason that calls for no action, such as `a2a_reply`. */
export function explainReason(reason: string): Explanation | undefined {
  const explanation = EXPLANATION_BY_REASON.get(reason);
  if (explanation) return explanation;
  const [, status = ''] = /^http_(\d{3})$/.exec(reason) ?? [];
  const byStatus = EXPLANATION_BY_STATUS[status] ?? EXPLANATION_BY_STATUS_CLASS[status.charAt(0)];
  return (
    byStatus && { ...byStatus, cause: `The address returns HTTP ${status}, ${byStatus.cause}` }
  );
}
