# Shared by cert-manager and own-secret: serve the Secret upsert-guard-tls, and drop the right to keep a CA.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment, name: upsert-guard}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --tls-cert=/etc/upsert-guard-tls/tls.crt}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --tls-key=/etc/upsert-guard-tls/tls.key}
      - op: add
        path: /spec/template/spec/containers/0/volumeMounts/-
        value: {name: tls, mountPath: /etc/upsert-guard-tls, readOnly: true}
      - op: add
        path: /spec/template/spec/volumes/-
        value: {name: tls, secret: {secretName: upsert-guard-tls}}
  - target: {group: rbac.authorization.k8s.io, name: upsert-guard-ca}
    patch: |
      $patch: delete
      apiVersion: rbac.authorization.k8s.io/v1
      kind: Role
      metadata: {name: upsert-guard-ca}
