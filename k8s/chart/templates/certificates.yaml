{{- if .Values.mutualTls.enabled }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: rollcall-self-signed
  {{- include "rollcall.metadata" . | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: rollcall-ca
  {{- include "rollcall.metadata" . | nindent 2 }}
spec:
  isCA: true
  commonName: Rollcall CA
  secretName: rollcall-ca
  duration: 87600h
  # Keeping the key keeps the certificates that it signed valid across a renewal.
  privateKey: { algorithm: ECDSA, size: 256, rotationPolicy: Never }
  issuerRef: { name: rollcall-self-signed }
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: rollcall-ca
  {{- include "rollcall.metadata" . | nindent 2 }}
spec:
  ca: { secretName: rollcall-ca }
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: rollcall-server
  {{- include "rollcall.metadata" . | nindent 2 }}
spec:
  secretName: rollcall-server-tls
  dnsNames:
    - {{ include "rollcall.serviceHost" . }}
    - rollcall.{{ .Release.Namespace }}.svc
    {{- if .Values.ingress.enabled }}
    - {{ .Values.ingress.host }}
    {{- end }}
    # For `kubectl port-forward`.
    - localhost
  usages: [digital signature, server auth]
  privateKey: { algorithm: ECDSA, size: 256, rotationPolicy: Always }
  issuerRef: { name: rollcall-ca }
---
# For Prometheus, and a pattern for other callers. It opens the connection, and grants no scope.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: rollcall-client
  {{- include "rollcall.metadata" . | nindent 2 }}
spec:
  secretName: rollcall-client-tls
  commonName: rollcall-client
  usages: [digital signature, client auth]
  privateKey: { algorithm: ECDSA, size: 256, rotationPolicy: Always }
  issuerRef: { name: rollcall-ca }
{{- end }}
