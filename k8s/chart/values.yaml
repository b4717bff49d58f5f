# The kustomize directories are rendered from this chart. After a change, run `npm run render:k8s`.

image:
  # Required. No image is published: build the Dockerfile, and name your copy.
  repository: ''
  # The default is the chart's appVersion.
  tag: ''
  pullSecrets: []

# No CPU limit: throttling would delay DNS answers and lease renewals.
# ROLLCALL_MAX_MEMORY_MB follows the memory limit: docs/operations.md gives the capacity.
# For about 1,000 HTTPS instances on each replica, whose probes take 0.6 of a core: see docs/performance.md.
resources:
  requests: { cpu: '1', memory: 512Mi }
  limits: { memory: 1Gi }

database:
  # embedded: one replica, with a volume. external: your Postgres. cloudnative-pg: needs that operator.
  type: embedded
  embedded:
    size: 10Gi
    storageClassName: ''
  external:
    # Give either a URL, or a Secret that has one in the key `uri`.
    url: ''
    existingSecret: ''
  cloudnativePg:
    instances: 3
    size: 10Gi
    resources:
      requests: { cpu: 500m, memory: 1Gi }
      limits: { memory: 1Gi }

admin:
  # A Secret with the key `secret`. Without it, the first install generates `rollcall-admin`.
  # Set it if you use `helm template`, as Argo CD does: that would generate a new value each time.
  existingSecret: ''

# `replicas` and `autoscaling` apply only with Postgres.
# 0 leaves the count to the autoscaler, or without one, uses `minReplicas`.
replicas: 0
autoscaling:
  enabled: true
  minReplicas: 3
  # Each takes 11 database connections. With one starting and one stopping, this fits Postgres's default 100.
  maxReplicas: 6

clusterDomain: cluster.local
# The CIDRs of your pods. With `discovery`, anyone who may register can have them probed.
# If it is empty, that applies to 10.244.0.0/16 or 10.42.0.0/16, whichever the nodes use, and on any
# other cluster the install fails. `helm template` cannot read the nodes, and assumes the first.
# These addresses also see internal agents in DNS, and with `prometheus` may read /metrics. If it is
# empty, every private address that `networkPolicy` admits may.
podNetworks: []
# Further entries for ROLLCALL_EGRESS_ALLOW, which always has the API server and Services' names.
egressAllow: [public]

discovery:
  enabled: true
  selector: rollcall/discover=true

# Every service account may read, with a token whose audience is `rollcall`.
identity:
  # A managed cluster has its own: kubectl get --raw /.well-known/openid-configuration
  # The default is https://kubernetes.default.svc.<clusterDomain>.
  issuer: ''
  # The namespaces whose pods may register agents themselves. Discovery needs none.
  writerNamespaces: []
  # A complete identity file, in place of the above.
  file: {}

ingress:
  enabled: false
  host: ''
  className: ''
  annotations: {}
  tlsSecretName: ''
  # The addresses of the ingress controller, whose X-Forwarded-For is then used.
  trustedProxies: []

networkPolicy:
  enabled: true
  # Pods are admitted. Add an `ipBlock` for a load balancer, or an ingress on the host's network.
  extraPeers: []

# Lets every pod resolve agents' names. It needs a CoreDNS that imports `coredns-custom`.
coredns:
  enabled: false
  # CoreDNS forwards only to addresses. This one must be free, and in your cluster's Service range.
  clusterIP: 10.96.0.53

# A PodMonitor, alerts and a dashboard. It needs the Prometheus Operator.
prometheus:
  enabled: false
  # The labels that your Prometheus selects by.
  labels: {}

# HTTPS, for callers with a client certificate only. It needs cert-manager.
mutualTls:
  enabled: false

# Environment variables from docs/settings.md. They override those that the chart derives.
settings: {}

extraEnv: []
extraVolumes: []
extraVolumeMounts: []
podAnnotations: {}
nodeSelector: {}
tolerations: []
