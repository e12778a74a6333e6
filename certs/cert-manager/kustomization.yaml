# cert-manager issues the certificate and injects caBundle.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - certificates.yaml
components:
  - ../mounted
patches:
  - target: {group: admissionregistration.k8s.io, name: upsert-guard}
    patch: |
      - op: add
        path: /metadata/annotations/cert-manager.io~1inject-ca-from
        value: upsert-guard/upsert-guard
