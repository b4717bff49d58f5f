# Rendered from k8s/chart by `npm run render:k8s`.
apiVersion: v1
kind: Service
metadata:
  name: rollcall-dns
spec:
  clusterIP: 10.96.0.53
