apiVersion: v1
kind: Service
metadata:
  name: rollcall
  {{- include "rollcall.metadata" . | nindent 2 }}
spec:
  selector: {{ include "rollcall.labels" . }}
  ports:
    - { name: http, port: 7400, targetPort: http }
---
apiVersion: v1
kind: Service
metadata:
  name: rollcall-dns
  {{- include "rollcall.metadata" . | nindent 2 }}
spec:
  {{- if .Values.coredns.enabled }}
  clusterIP: {{ .Values.coredns.clusterIP | quote }}
  {{- end }}
  selector: {{ include "rollcall.labels" . }}
  ports:
    - { name: dns, port: 7453, targetPort: dns, protocol: UDP }
    - { name: dns-tcp, port: 7453, targetPort: dns-tcp, protocol: TCP }
