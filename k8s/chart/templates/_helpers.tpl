{{/* Names are fixed, so a Kubernetes namespace holds one registry. */}}
{{- define "rollcall.metadata" -}}
namespace: {{ .Release.Namespace }}
labels: {{ include "rollcall.labels" . }}
{{- end }}

{{- define "rollcall.labels" -}}
{ app.kubernetes.io/name: rollcall }
{{- end }}

{{- define "rollcall.serviceHost" -}}
rollcall.{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}
{{- end }}

{{- define "rollcall.adminSecretName" -}}
{{ .Values.admin.existingSecret | default "rollcall-admin" }}
{{- end }}

{{- define "rollcall.publicUrl" -}}
{{- $usesTls := .Values.mutualTls.enabled -}}
{{- if .Values.ingress.enabled -}}
{{ or $usesTls (not (empty .Values.ingress.tlsSecretName)) | ternary "https" "http" }}://{{ .Values.ingress.host }}
{{- else -}}
{{ $usesTls | ternary "https" "http" }}://{{ include "rollcall.serviceHost" . }}:7400
{{- end -}}
{{- end }}

{{/*
The networks that discovery adds to the egress rule. Every registrant can reach them, so the default
is one well-known pod network, never every private one.
*/}}
{{- define "rollcall.egressPodNetworks" -}}
{{- $networks := .Values.podNetworks }}
{{- if not $networks }}
  {{- $networks = list "10.244.0.0/16" }}
  {{- range (lookup "v1" "Node" "" "").items }}
    {{- $prefix := dig "spec" "podCIDR" "" . | regexFind "^10\\.(244|42)\\." }}
    {{- if not $prefix }}
      {{- fail (printf "The pod network of node %s is neither 10.244.0.0/16 nor 10.42.0.0/16. Set podNetworks to the CIDRs of your pods, or discovery.enabled to false" .metadata.name) }}
    {{- end }}
    {{- $networks = list (print $prefix "0.0/16") }}
  {{- end }}
{{- end }}
{{- join "," $networks }}
{{- end }}

{{/* Time for every node and ingress to drop a pod that is stopping. */}}
{{- define "rollcall.shutdownDelay" -}}
{{- /* With one replica there is no other to send requests to. */ -}}
{{ dig "ROLLCALL_SHUTDOWN_DELAY" (eq .Values.database.type "embedded" | ternary 0 10) .Values.settings }}
{{- end }}
