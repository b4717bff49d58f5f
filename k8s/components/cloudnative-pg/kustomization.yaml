# Rendered from k8s/chart by `npm run render:k8s`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - cluster.yaml
patches:
  - path: deployment.yaml
    target:
      kind: Deployment
      name: rollcall
