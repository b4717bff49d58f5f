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
          env:
            - name: DATABASE_URL
              valueFrom: null
              value: postgresql://rollcall@rollcall-postgres-rw:5432/rollcall?sslmode=verify-full&sslrootcert=/etc/rollcall/postgres/ca.crt
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef:
                  name: rollcall-postgres-app
                  key: password
          volumeMounts:
            - name: postgres-ca
              mountPath: /etc/rollcall/postgres
              readOnly: true
      volumes:
        - name: postgres-ca
          secret:
            secretName: rollcall-postgres-ca
            items:
              - key: ca.crt
                path: ca.crt
