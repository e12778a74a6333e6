apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - base
# `kubectl delete -k` keeps this order, and the Namespace cannot go before the webhooks have.
sortOptions:
  order: legacy
  legacySortOptions:
    orderFirst:
      [ValidatingWebhookConfiguration, MutatingWebhookConfiguration, ClusterRole, ClusterRoleBinding, Namespace,
       ServiceAccount, Role, RoleBinding, ConfigMap, Service]
