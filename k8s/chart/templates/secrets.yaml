{{- /* Without `keep`, an upgrade that names one of these as its `existingSecret` would delete it. */}}
{{- if not .Values.admin.existingSecret }}
{{- $stored := lookup "v1" "Secret" .Release.Namespace "rollcall-admin" }}
apiVersion: v1
kind: Secret
metadata:
  name: rollcall-admin
  {{- include "rollcall.metadata" . | nindent 2 }}
  annotations: { helm.sh/resource-policy: keep }
data:
  secret: {{ dig "data" "secret" (randAlphaNum 48 | b64enc) $stored }}
{{- end }}
{{- $external := .Values.database.external }}
{{- $isExternal := eq .Values.database.type "external" }}
{{- if and (not $isExternal) (or $external.url $external.existingSecret) }}
  {{- fail "database.external is set, so database.type must be external" }}
{{- end }}
{{- if and $isExternal (eq (empty $external.url) (empty $external.existingSecret)) }}
  {{- fail "database.type is external: set one of database.external.url and database.external.existingSecret" }}
{{- end }}
{{- with $external.url }}
---
apiVersion: v1
kind: Secret
metadata:
  name: rollcall-database
  {{- include "rollcall.metadata" $ | nindent 2 }}
  annotations: { helm.sh/resource-policy: keep }
data:
  uri: {{ b64enc . }}
{{- end }}
