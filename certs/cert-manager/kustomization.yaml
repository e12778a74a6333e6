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
        path: /metadata/annotations
        value: {cert-manager.io/inject-ca-from: upsert-guard/upsert-guard}
