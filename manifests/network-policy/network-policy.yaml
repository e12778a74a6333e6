apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: upsert-guard
  namespace: upsert-guard
  labels: {app.kubernetes.io/name: upsert-guard}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: upsert-guard}
  policyTypes: [Ingress, Egress]
  ingress:
    # No selector can name the API server. Add its addresses under `from` where you know them.
    - ports: [{port: https}]
    - ports: [{port: metrics}]
  egress:
    - ports: [{port: 443}, {port: 6443}]
