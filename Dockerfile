FROM node:26-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
# Packing builds, and takes just the files that an installed package has.
RUN npm pack --silent && tar -xzf a2a-rollcall-*.tgz

# The example agent, which needs the development dependencies.
FROM build AS example
USER 1000:1000
CMD ["node", "--import", "tsx", "examples/code-review-agent.ts"]

FROM node:26-slim AS dependencies
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --omit=dev --omit=optional --ignore-scripts --no-audit --no-fund

FROM node:26-slim
WORKDIR /app
COPY --from=dependencies /app/node_modules node_modules
COPY --from=build /app/package .
RUN ln -s /app/bin/rollcall.js /usr/local/bin/rollcall && install -d -o 1000 -g 1000 -m 700 /data
ENV NODE_ENV=production ROLLCALL_HOST=0.0.0.0 ROLLCALL_DATA_DIR=/data
# By default Node gives the heap only half of the container's memory.
ENV NODE_OPTIONS=--max-old-space-size-percentage=70
# The base image's `node` user, by number so that Kubernetes can tell that it is not root.
USER 1000:1000
EXPOSE 7400 7453/tcp 7453/udp
ENTRYPOINT ["rollcall"]
CMD ["serve"]
