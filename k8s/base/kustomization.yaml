# Rendered from k8s/chart by `npm run render:k8s`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: rollcall
resources:
  - namespace.yaml
  - network-policy.yaml
  - availability.yaml
  - deployment.yaml
  - services.yaml
configMapGenerator:
  - name: rollcall-identity
    namespace: rollcall
    files:
      - identity.yaml
    options:
      disableNameSuffixHash: true
      labels:
        app.kubernetes.io/name: rollcall
  - name: rollcall-settings
    namespace: rollcall
    envs:
      - settings.env
    options:
      labels:
        app.kubernetes.io/name: rollcall
