ALTER TABLE "leases" ADD COLUMN "endpointSource" TEXT, ADD COLUMN "violation" JSON;

-- Each signer's "owners" starts as the owners of the agents that are verified under it, so that
-- none of them loses its trust. An offline agent counts at its last URL.
WITH endpoints AS (
    SELECT leases."agentId", leases."cardDigest" AS digest, instances.url
    FROM leases JOIN instances ON (instances."agentId", instances.id) = (leases."agentId", leases."instanceId")
    UNION
    SELECT id, NULL, departure ->> 'lastUrl' FROM agents WHERE departure IS NOT NULL
), hosts AS (
    SELECT "agentId", digest,
        rtrim(btrim(substring(url FROM '^(?:https?://)?(\[[^]]+\]|[^:/]+)'), '[]'), '.') AS host
    FROM endpoints
), verified AS (
    SELECT DISTINCT signer ->> 'name' AS "signerId", agents.owner
    FROM agents
    JOIN hosts ON hosts."agentId" = agents.id,
        json_array_elements(agents.attestations) AS attestation,
        json_array_elements(attestation -> 'verification' -> 'signatures') AS signature,
        json_array_elements(attestation -> 'signers') AS signer,
        json_array_elements_text(signer -> 'domains') AS domain
    WHERE coalesce(hosts.digest = attestation ->> 'digest', true)
        AND signature ->> 'signer' = signer ->> 'name'
        AND json_array_length(signature -> 'blocking') = 0
        AND signature -> 'declaredPartial' IS NULL
        AND (host = domain OR right(host, length(domain) + 1) = '.' || domain)
), filled AS (
    SELECT id, document AS before, (document::jsonb || jsonb_build_object('owners', owners))::json AS after
    FROM resources
    JOIN (SELECT "signerId", jsonb_agg(owner ORDER BY owner) AS owners FROM verified GROUP BY "signerId") AS grouped
        ON kind = 'signer' AND id = "signerId"
), stored AS (
    UPDATE resources SET document = after FROM filled WHERE kind = 'signer' AND resources.id = filled.id
), head AS (
    UPDATE log_head SET seq = seq + (SELECT count(*) FROM filled) RETURNING seq
)
-- Logged, because a 0.1.0 replica that is still running would write its own copy of a signer back.
INSERT INTO changes (seq, stamp, action, kind, subject, edits)
SELECT head.seq + 1 - row_number() OVER (ORDER BY id), left(md5(random()::text), 8), 'signer.updated', 'signer', id,
    json_build_array(json_build_object('table', 'resources', 'before', before, 'after', after))
FROM filled, head;
