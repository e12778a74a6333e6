apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - rbac.yaml
  - rbac-list.yaml
  - rbac-patch.yaml
  - workload.yaml
  - webhooks.yaml
components:
  - ../../certs/self-managed
