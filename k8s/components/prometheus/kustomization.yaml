# Rendered from k8s/chart by `npm run render:k8s`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - pod-monitor.yaml
  - alerts.yaml
configMapGenerator:
  - name: rollcall-dashboard
    namespace: rollcall
    files:
      - rollcall-dashboard.json
    options:
      disableNameSuffixHash: true
      labels:
        grafana_dashboard: '1'
  - name: rollcall-settings
    namespace: rollcall
    behavior: merge
    envs:
      - settings.env
    options:
      labels:
        app.kubernetes.io/name: rollcall
