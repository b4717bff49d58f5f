# Rollcall follows this file as it changes, so a new version needs no new pods.
apiVersion: v1
kind: ConfigMap
metadata:
  name: rollcall-identity
  {{- include "rollcall.metadata" . | nindent 2 }}
data:
  identity.yaml: |
    {{- if .Values.identity.file }}
    {{- toYaml .Values.identity.file | nindent 4 }}
    {{- else }}
    issuers:
      - name: k8s
        type: kubernetes
        audience: rollcall
        # A managed cluster has its own: kubectl get --raw /.well-known/openid-configuration
        issuer: {{ .Values.identity.issuer | default (print "https://kubernetes.default.svc." .Values.clusterDomain) }}
        grants:
          - scopes: [agents:read]
          {{- with .Values.identity.writerNamespaces }}
          # The namespaces whose pods may register agents.
          - when:
              sub:
                {{- range . }}
                - 'system:serviceaccount:{{ . }}:*'
                {{- end }}
            scopes: [agents:write]
          {{- end }}
    {{- end }}
