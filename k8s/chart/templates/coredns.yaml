{{- with .Values.coredns }}
{{- if .enabled }}
# k3s and AKS import this ConfigMap. Elsewhere, paste rollcall.server into the Corefile.
apiVersion: v1
kind: ConfigMap
metadata:
  name: coredns-custom
  namespace: kube-system
data:
  rollcall.server: |
    {{ $.Values.settings.ROLLCALL_DNS_ZONE | default "agents.internal" }}:53 {
        errors
        cache 5
        forward . {{ contains ":" .clusterIP | ternary (printf "[%s]" .clusterIP) .clusterIP }}:7453
    }
{{- end }}
{{- end }}
