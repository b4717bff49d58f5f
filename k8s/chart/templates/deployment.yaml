{{- $database := .Values.database }}
{{- $isEmbedded := eq $database.type "embedded" }}
{{- $scheme := .Values.mutualTls.enabled | ternary ", scheme: HTTPS" "" }}
# Its token fetches the cluster's public keys, and has a role only for discovery.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rollcall
  {{- include "rollcall.metadata" . | nindent 2 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rollcall
  {{- include "rollcall.metadata" . | nindent 2 }}
spec:
  {{- if $isEmbedded }}
  {{- if gt (int .Values.replicas) 1 }}
    {{- fail "replicas is over 1, so database.type must be external or cloudnative-pg" }}
  {{- end }}
  {{- /* An upgrade with any `--set` discards the previous values, unless it reuses them. */}}
  {{- $stored := lookup "apps/v1" "Deployment" .Release.Namespace "rollcall" }}
  {{- if eq (dig "spec" "strategy" "type" "" $stored) "RollingUpdate" }}
    {{- fail "The release uses Postgres, but database.type is embedded. Pass the release's values, or to change the database, delete the Deployment rollcall first" }}
  {{- end }}
  # Only one process can open the embedded database.
  replicas: 1
  strategy: { type: Recreate }
  {{- else }}
  {{- if or .Values.replicas (not .Values.autoscaling.enabled) }}
  replicas: {{ .Values.replicas | default .Values.autoscaling.minReplicas }}
  {{- end }}
  minReadySeconds: 5
  strategy:
    type: RollingUpdate
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  {{- end }}
  selector:
    matchLabels: {{ include "rollcall.labels" . }}
  template:
    metadata:
      labels: {{ include "rollcall.labels" . }}
      annotations:
        checksum/settings: {{ print (include (print .Template.BasePath "/settings.yaml") .) $database.external.url | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: rollcall
      enableServiceLinks: false
      # ROLLCALL_SHUTDOWN_DELAY, then up to 8 seconds for requests in flight, and a margin.
      terminationGracePeriodSeconds: {{ include "rollcall.shutdownDelay" . | float64 | ceil | add 20 }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
        {{- if $isEmbedded }}
        fsGroup: 1000
        # Otherwise each mount would make the private files group-readable.
        fsGroupChangePolicy: OnRootMismatch
        {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ . }}
        {{- end }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector: {{ toJson . }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations: {{ toJson . }}
      {{- end }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{ include "rollcall.labels" $ }}
        {{- end }}
      containers:
        - name: rollcall
          image: {{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
          envFrom:
            - configMapRef: { name: rollcall-settings }
          env:
            {{- if eq $database.type "external" }}
            - name: DATABASE_URL
              valueFrom:
                secretKeyRef: { name: {{ $database.external.existingSecret | default "rollcall-database" }}, key: uri }
            {{- else if eq $database.type "cloudnative-pg" }}
            - name: DATABASE_URL
              value: postgresql://rollcall@rollcall-postgres-rw:5432/rollcall?sslmode=verify-full&sslrootcert=/etc/rollcall/postgres/ca.crt
            # The operator creates this Secret, and rollcall-postgres-ca.
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: { name: rollcall-postgres-app, key: password }
            {{- end }}
            - name: ROLLCALL_ADMIN_SECRET
              valueFrom:
                secretKeyRef: { name: {{ include "rollcall.adminSecretName" . }}, key: secret }
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - { name: http, containerPort: 7400 }
            - { name: dns, containerPort: 7453, protocol: UDP }
            - { name: dns-tcp, containerPort: 7453, protocol: TCP }
          # The HTTP port opens once migrations have run and the registry is loaded.
          startupProbe:
            httpGet: { path: /healthz, port: http{{ $scheme }} }
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: { path: /readyz, port: http{{ $scheme }} }
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { path: /healthz, port: http{{ $scheme }} }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: identity, mountPath: /etc/rollcall/identity, readOnly: true }
            {{- if $isEmbedded }}
            - { name: data, mountPath: /data }
            - { name: tmp, mountPath: /tmp }
            {{- else if eq $database.type "cloudnative-pg" }}
            - { name: postgres-ca, mountPath: /etc/rollcall/postgres, readOnly: true }
            {{- end }}
            {{- if .Values.mutualTls.enabled }}
            - { name: tls, mountPath: /etc/rollcall/tls, readOnly: true }
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: identity
          configMap: { name: rollcall-identity }
        {{- if $isEmbedded }}
        - name: data
          persistentVolumeClaim: { claimName: rollcall-data }
        - name: tmp
          emptyDir: { sizeLimit: 64Mi }
        {{- else if eq $database.type "cloudnative-pg" }}
        - name: postgres-ca
          secret:
            secretName: rollcall-postgres-ca
            items: [{ key: ca.crt, path: ca.crt }]
        {{- end }}
        {{- if .Values.mutualTls.enabled }}
        - name: tls
          secret: { secretName: rollcall-server-tls }
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
