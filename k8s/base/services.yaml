# Rendered from k8s/chart by `npm run render:k8s`.
apiVersion: v1
kind: Service
metadata:
  name: rollcall
  namespace: rollcall
  labels: { app.kubernetes.io/name: rollcall }
spec:
  selector: { app.kubernetes.io/name: rollcall }
  ports:
    - { name: http, port: 7400, targetPort: http }
---
apiVersion: v1
kind: Service
metadata:
  name: rollcall-dns
  namespace: rollcall
  labels: { app.kubernetes.io/name: rollcall }
spec:
  selector: { app.kubernetes.io/name: rollcall }
  ports:
    - { name: dns, port: 7453, targetPort: dns, protocol: UDP }
    - { name: dns-tcp, port: 7453, targetPort: dns-tcp, protocol: TCP }
