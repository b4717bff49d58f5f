apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: rollcall-example
resources:
  - namespace.yaml
  - code-reviewer.yaml
