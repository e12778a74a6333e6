# You provide the Secret upsert-guard-tls (tls.crt, tls.key, ca.crt). The guard copies ca.crt into caBundle.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components:
  - ../mounted
patches:
  - target: {kind: Deployment, name: upsert-guard}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: {name: UPSERT_GUARD_TLS_CA_FILE, value: /etc/upsert-guard-tls/ca.crt}
