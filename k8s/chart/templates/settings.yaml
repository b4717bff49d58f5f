{{- $privateNetworks := list "10.0.0.0/8" "100.64.0.0/10" "172.16.0.0/12" "192.168.0.0/16" "fc00::/7" }}
{{- /* Loopback is for `kubectl port-forward`. */}}
{{- $clientNetworks := print "127.0.0.0/8," (.Values.podNetworks | default $privateNetworks | join ",") }}
{{- /* The API server has the keys of service-account tokens. */}}
{{- $egress := concat .Values.egressAllow (list "kubernetes.default.svc" (print "*.svc." .Values.clusterDomain)) }}
{{- $settings := dict
  "ROLLCALL_PUBLIC_URL" (include "rollcall.publicUrl" .)
  "ROLLCALL_IDENTITY_FILE" "/etc/rollcall/identity/identity.yaml"
  "ROLLCALL_DNS_INTERNAL" $clientNetworks
  "ROLLCALL_SHUTDOWN_DELAY" (include "rollcall.shutdownDelay" .)
}}
{{- if .Values.discovery.enabled }}
  {{- $egress = append $egress (include "rollcall.egressPodNetworks" .) }}
  {{- $_ := set $settings "ROLLCALL_KUBERNETES_SELECTOR" .Values.discovery.selector }}
  {{- $_ = set $settings "ROLLCALL_KUBERNETES_CLUSTER_DOMAIN" .Values.clusterDomain }}
{{- end }}
{{- $_ := set $settings "ROLLCALL_EGRESS_ALLOW" (join "," $egress) }}
{{- if eq .Values.database.type "embedded" }}
  {{- /* The volume's root belongs to root, and may have lost+found. */}}
  {{- $_ = set $settings "ROLLCALL_DATA_DIR" "/data/rollcall" }}
{{- end }}
{{- with .Values.ingress.trustedProxies }}
  {{- $_ = set $settings "ROLLCALL_TRUSTED_PROXIES" (join "," .) }}
{{- end }}
{{- if .Values.prometheus.enabled }}
  {{- $_ = set $settings "ROLLCALL_METRICS_ALLOW" $clientNetworks }}
{{- end }}
{{- if .Values.mutualTls.enabled }}
  {{- $_ = set $settings "ROLLCALL_TLS_CERT_FILE" "/etc/rollcall/tls/tls.crt" }}
  {{- $_ = set $settings "ROLLCALL_TLS_KEY_FILE" "/etc/rollcall/tls/tls.key" }}
  {{- $_ = set $settings "ROLLCALL_TLS_CLIENT_CA_FILE" "/etc/rollcall/tls/ca.crt" }}
{{- end }}
{{- range $name, $value := .Values.settings }}
  {{- /* `toString` would write a large number with an exponent. */}}
  {{- $_ = set $settings $name (kindIs "string" $value | ternary $value (toJson $value)) }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: rollcall-settings
  {{- include "rollcall.metadata" . | nindent 2 }}
data:
  {{- toYaml $settings | nindent 2 }}
