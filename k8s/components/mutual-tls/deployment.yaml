# Rendered from k8s/chart by `npm run render:k8s`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rollcall
spec:
  template:
    spec:
      containers:
        - name: rollcall
          startupProbe:
            httpGet:
              scheme: HTTPS
          readinessProbe:
            httpGet:
              scheme: HTTPS
          livenessProbe:
            httpGet:
              scheme: HTTPS
          volumeMounts:
            - name: tls
              mountPath: /etc/rollcall/tls
              readOnly: true
      volumes:
        - name: tls
          secret:
            secretName: rollcall-server-tls
