{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: rollcall
  {{- include "rollcall.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{ include "rollcall.labels" . }}
  policyTypes: [Ingress, Egress]
  ingress:
    # Pods, which include an ingress controller and CoreDNS.
    - from:
        - namespaceSelector: {}
        {{- with .Values.networkPolicy.extraPeers }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      ports:
        - { port: 7400, protocol: TCP }
        - { port: 7453, protocol: UDP }
        - { port: 7453, protocol: TCP }
  egress:
    # Agents may be anywhere, and ROLLCALL_EGRESS_ALLOW chooses among them. This backs it up by
    # shutting out link-local addresses, where clouds keep their metadata services.
    - to:
        - namespaceSelector: {}
        - ipBlock: { cidr: 0.0.0.0/0, except: [169.254.0.0/16] }
        - ipBlock: { cidr: '::/0', except: ['fe80::/10', 'fd00:ec2::254/128'] }
    # A node's own DNS cache often has a link-local address.
    - ports:
        - { port: 53, protocol: UDP }
        - { port: 53, protocol: TCP }
{{- end }}
