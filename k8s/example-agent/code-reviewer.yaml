# An agent that announces itself with its service-account token, and so needs no secret.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: code-reviewer
automountServiceAccountToken: false
---
apiVersion: v1
kind: Service
metadata:
  name: code-reviewer
spec:
  selector: { app.kubernetes.io/name: code-reviewer }
  ports:
    - { name: http, port: 8080, targetPort: http }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: code-reviewer
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: code-reviewer }
  template:
    metadata:
      labels: { app.kubernetes.io/name: code-reviewer }
    spec:
      serviceAccountName: code-reviewer
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: agent
          image: rollcall-example
          env:
            - { name: ROLLCALL_URL, value: 'http://rollcall.rollcall.svc.cluster.local:7400' }
            - { name: ROLLCALL_TOKEN_FILE, value: /var/run/secrets/rollcall/token }
            - { name: AGENT_HOST, value: 0.0.0.0 }
            - name: AGENT_URL
              value: http://code-reviewer.rollcall-example.svc.cluster.local:8080/
          ports:
            - { name: http, containerPort: 8080 }
          readinessProbe:
            httpGet: { path: /.well-known/agent-card.json, port: http }
            periodSeconds: 2
          resources:
            requests: { cpu: 50m, memory: 128Mi }
            limits: { memory: 256Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: rollcall-token, mountPath: /var/run/secrets/rollcall, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: rollcall-token
          projected:
            sources:
              - serviceAccountToken: { audience: rollcall, expirationSeconds: 600, path: token }
        - name: tmp
          emptyDir: { sizeLimit: 64Mi }
