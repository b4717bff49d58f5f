# Rollcall and an example agent. docs/deployment.md has the steps, and an overlay for production.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - base
  - example-agent
# No images are published. Build the Dockerfile, and name your copies here.
images:
  - { name: rollcall, newName: registry.example.com/rollcall, newTag: 0.2.0 }
  - { name: rollcall-example, newName: registry.example.com/rollcall-example, newTag: 0.2.0 }
