# Limits the guard's traffic to its two ports and the API server's usual ones.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - network-policy.yaml
