# Rendered from k8s/chart by `npm run render:k8s`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: coredns-custom
    namespace: kube-system
    files:
      - rollcall.server
    options:
      disableNameSuffixHash: true
patches:
  - path: services.yaml
    target:
      kind: Service
      name: rollcall-dns
