# Rendered from k8s/chart by `npm run render:k8s`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - certificates.yaml
configMapGenerator:
  - name: rollcall-settings
    namespace: rollcall
    behavior: merge
    envs:
      - settings.env
    options:
      labels:
        app.kubernetes.io/name: rollcall
patches:
  - path: deployment.yaml
    target:
      kind: Deployment
      name: rollcall
  - path: pod-monitor.yaml
    target:
      kind: PodMonitor
      name: rollcall
