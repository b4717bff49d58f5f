# Rendered from k8s/chart by `npm run render:k8s`.
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata:
  name: rollcall-postgres
  namespace: rollcall
  annotations: { helm.sh/resource-policy: keep }
spec:
  instances: 3
  bootstrap:
    initdb: { database: rollcall, owner: rollcall }
  postgresql:
    # A failover then loses no registration that was acknowledged.
    synchronous: { method: any, number: 1 }
  storage: { size: 10Gi }
  resources:
    limits:
      memory: 1Gi
    requests:
      cpu: 500m
      memory: 1Gi
