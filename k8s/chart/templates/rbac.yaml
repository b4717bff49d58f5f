{{- if .Values.discovery.enabled }}
{{- $name := eq .Release.Namespace "rollcall" | ternary "rollcall-discovery" (print "rollcall-discovery-" .Release.Namespace) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{ include "rollcall.labels" . }}
rules:
  - apiGroups: ['']
    resources: [services, namespaces]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{ include "rollcall.labels" . }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }} }
subjects:
  - { kind: ServiceAccount, name: rollcall, namespace: {{ .Release.Namespace }} }
{{- end }}
