# A guard that only validates: no mutating webhook, and no right to patch objects.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment, name: upsert-guard}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/env/-, value: {name: UPSERT_GUARD_RECORDER, value: "false"}}
  - target: {kind: ClusterRole, name: upsert-guard}
    patch: |
      - {op: test, path: /rules/3/resources/0, value: mutatingwebhookconfigurations}
      - {op: remove, path: /rules/3}
  - target: {kind: MutatingWebhookConfiguration, name: upsert-guard}
    patch: |
      $patch: delete
      apiVersion: admissionregistration.k8s.io/v1
      kind: MutatingWebhookConfiguration
      metadata: {name: upsert-guard}
  - target: {group: rbac.authorization.k8s.io, name: upsert-guard-patch}
    patch: |
      $patch: delete
      apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRole
      metadata: {name: upsert-guard-patch}
