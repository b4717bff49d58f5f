# An unmodified agent on port 8080, whose pods a sidecar announces. Rollcall must let this namespace
# register agents, and have the pod network in ROLLCALL_EGRESS_ALLOW.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: translator
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: translator
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: translator }
  template:
    metadata:
      labels: { app.kubernetes.io/name: translator }
    spec:
      serviceAccountName: translator
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: agent
          image: your-agent
          ports:
            - { name: http, containerPort: 8080 }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
        # Not an init container: that would get SIGTERM, and withdraw, only after the agent exits.
        - name: rollcall
          image: rollcall
          # On an IPv6 cluster, write [$(POD_IP)]. Add the agent's path, if it is not /.
          args:
            - announce
            - http://127.0.0.1:8080
            - --endpoint=http://$(POD_IP):8080/
            - --label=pod=$(POD_NAME)
          env:
            - { name: ROLLCALL_URL, value: 'http://rollcall.rollcall.svc.cluster.local:7400' }
            - { name: ROLLCALL_TOKEN_FILE, value: /var/run/secrets/rollcall/token }
            - { name: POD_IP, valueFrom: { fieldRef: { fieldPath: status.podIP } } }
            - { name: POD_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
          resources:
            requests: { cpu: 10m, memory: 96Mi }
            limits: { memory: 256Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: rollcall-token, mountPath: /var/run/secrets/rollcall, readOnly: true }
      volumes:
        - name: rollcall-token
          projected:
            sources:
              - serviceAccountToken: { audience: rollcall, expirationSeconds: 600, path: token }
