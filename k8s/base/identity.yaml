issuers:
  - name: k8s
    type: kubernetes
    audience: rollcall
    # A managed cluster has its own: kubectl get --raw /.well-known/openid-configuration
    issuer: https://kubernetes.default.svc.cluster.local
    grants:
      - scopes: [agents:read]
      # The namespaces whose pods may register agents.
      - when:
          sub:
            - 'system:serviceaccount:rollcall-example:*'
        scopes: [agents:write]
