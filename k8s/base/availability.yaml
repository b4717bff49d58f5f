# Rendered from k8s/chart by `npm run render:k8s`.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rollcall
  namespace: rollcall
  labels: { app.kubernetes.io/name: rollcall }
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: rollcall }
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: rollcall
  namespace: rollcall
  labels: { app.kubernetes.io/name: rollcall }
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: rollcall }
  minReplicas: 3
  maxReplicas: 6
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 80 }
  behavior:
    scaleDown:
      # A replica that leaves sends its watchers and its probes to the others.
      policies: [{ type: Pods, value: 1, periodSeconds: 120 }]
