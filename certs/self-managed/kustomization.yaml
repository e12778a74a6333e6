# The default: the guard keeps its own CA in a Secret. The base includes this component.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
