# Rendered from k8s/chart by `npm run render:k8s`.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: rollcall-ca
  namespace: rollcall
  labels: { app.kubernetes.io/name: rollcall }
spec:
  isCA: true
  commonName: Rollcall CA
  secretName: rollcall-ca
  duration: 87600h
  # Keeping the key keeps the certificates that it signed valid across a renewal.
  privateKey: { algorithm: ECDSA, size: 256, rotationPolicy: Never }
  issuerRef: { name: rollcall-self-signed }
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: rollcall-server
  namespace: rollcall
  labels: { app.kubernetes.io/name: rollcall }
spec:
  secretName: rollcall-server-tls
  dnsNames:
    - rollcall.rollcall.svc.cluster.local
    - rollcall.rollcall.svc
    # For `kubectl port-forward`.
    - localhost
  usages: [digital signature, server auth]
  privateKey: { algorithm: ECDSA, size: 256, rotationPolicy: Always }
  issuerRef: { name: rollcall-ca }
---
# For Prometheus, and a pattern for other callers. It opens the connection, and grants no scope.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: rollcall-client
  namespace: rollcall
  labels: { app.kubernetes.io/name: rollcall }
spec:
  secretName: rollcall-client-tls
  commonName: rollcall-client
  usages: [digital signature, client auth]
  privateKey: { algorithm: ECDSA, size: 256, rotationPolicy: Always }
  issuerRef: { name: rollcall-ca }
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: rollcall-self-signed
  namespace: rollcall
  labels: { app.kubernetes.io/name: rollcall }
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: rollcall-ca
  namespace: rollcall
  labels: { app.kubernetes.io/name: rollcall }
spec:
  ca: { secretName: rollcall-ca }
