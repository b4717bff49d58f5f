# Rendered from k8s/chart by `npm run render:k8s`.
# Its token fetches the cluster's public keys, and has a role only for discovery.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rollcall
  namespace: rollcall
  labels: { app.kubernetes.io/name: rollcall }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rollcall
  namespace: rollcall
  labels: { app.kubernetes.io/name: rollcall }
spec:
  replicas: 3
  minReadySeconds: 5
  strategy:
    type: RollingUpdate
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: { app.kubernetes.io/name: rollcall }
  template:
    metadata:
      labels: { app.kubernetes.io/name: rollcall }
    spec:
      serviceAccountName: rollcall
      enableServiceLinks: false
      # ROLLCALL_SHUTDOWN_DELAY, then up to 8 seconds for requests in flight, and a margin.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: { app.kubernetes.io/name: rollcall }
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: { app.kubernetes.io/name: rollcall }
      containers:
        - name: rollcall
          image: rollcall
          envFrom:
            - configMapRef: { name: rollcall-settings }
          env:
            - name: DATABASE_URL
              valueFrom:
                secretKeyRef: { name: rollcall-database, key: uri }
            - name: ROLLCALL_ADMIN_SECRET
              valueFrom:
                secretKeyRef: { name: rollcall-admin, key: secret }
          ports:
            - { name: http, containerPort: 7400 }
            - { name: dns, containerPort: 7453, protocol: UDP }
            - { name: dns-tcp, containerPort: 7453, protocol: TCP }
          # The HTTP port opens once migrations have run and the registry is loaded.
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: '1'
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: identity, mountPath: /etc/rollcall/identity, readOnly: true }
      volumes:
        - name: identity
          configMap: { name: rollcall-identity }
