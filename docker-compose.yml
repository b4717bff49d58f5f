# Postgres, Rollcall and an example agent. It needs two secrets in .env: see docs/deployment.md.
name: rollcall

x-locked-down: &locked-down
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ['no-new-privileges:true']

services:
  postgres:
    image: postgres:17-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: rollcall
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put one in .env, as docs/deployment.md shows}
    volumes: ['postgres:/var/lib/postgresql/data']
    healthcheck:
      # Over TCP, since the server that sets up a new volume answers on the Unix socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=rollcall]
      interval: 2s
      retries: 30

  rollcall:
    <<: *locked-down
    build: .
    restart: unless-stopped
    depends_on:
      postgres: { condition: service_healthy }
    environment:
      DATABASE_URL: postgresql://rollcall@postgres:5432/rollcall
      # Outside the URL, so that it may have any character.
      PGPASSWORD: ${POSTGRES_PASSWORD:?put one in .env, as docs/deployment.md shows}
      ROLLCALL_ADMIN_SECRET: ${ROLLCALL_ADMIN_SECRET:?put one in .env, as docs/deployment.md shows}
      ROLLCALL_PUBLIC_URL: http://127.0.0.1:7400
      ROLLCALL_EGRESS_ALLOW: public,code-reviewer
      # Docker gives callers on the host a private address. Narrow these before you open the ports.
      ROLLCALL_DNS_INTERNAL: &private 127.0.0.0/8,10.0.0.0/8,172.16.0.0/12,192.168.0.0/16
      ROLLCALL_METRICS_ALLOW: *private
    ports:
      - 127.0.0.1:7400:7400
      - 127.0.0.1:7453:7453/tcp
      - 127.0.0.1:7453:7453/udp
    stop_grace_period: 20s
    healthcheck:
      test:
        - CMD
        - node
        - --eval
        - fetch('http://127.0.0.1:7400/readyz').then(({ ok }) => process.exit(Number(!ok)))
      interval: 5s
      start_period: 60s

  # Makes a client for the example, once, so that the example never holds the admin's secret.
  example-credential:
    <<: *locked-down
    build: .
    depends_on:
      rollcall: { condition: service_healthy }
    environment:
      ROLLCALL_URL: http://rollcall:7400
      ROLLCALL_ADMIN_SECRET: ${ROLLCALL_ADMIN_SECRET:?put one in .env, as docs/deployment.md shows}
    volumes: ['example-credential:/data']
    entrypoint:
      - sh
      - -c
      - test -s /data/example.env || rollcall clients create example >/data/example.env

  code-reviewer:
    <<: *locked-down
    build: { context: ., target: example }
    restart: unless-stopped
    depends_on:
      example-credential: { condition: service_completed_successfully }
    environment:
      ROLLCALL_URL: http://rollcall:7400
      AGENT_HOST: 0.0.0.0
      AGENT_URL: http://code-reviewer:8080/
    volumes: ['example-credential:/data:ro']
    command: [node, --env-file=/data/example.env, --import, tsx, examples/code-review-agent.ts]
    healthcheck:
      test:
        - CMD
        - node
        - --eval
        - fetch('http://127.0.0.1:8080/.well-known/agent-card.json').then(({ ok }) => process.exit(Number(!ok)))
      interval: 5s
      start_period: 30s

volumes:
  postgres:
  example-credential:
