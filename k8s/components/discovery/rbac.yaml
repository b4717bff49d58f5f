# Rendered from k8s/chart by `npm run render:k8s`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollcall-discovery
  labels: { app.kubernetes.io/name: rollcall }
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
  name: rollcall-discovery
  labels: { app.kubernetes.io/name: rollcall }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rollcall-discovery }
subjects:
  - { kind: ServiceAccount, name: rollcall, namespace: rollcall }
