# Generated requests against /openapi.json: no 5xx, and no response that violates its schema.
node --import tsx test/support/schemathesis.ts
