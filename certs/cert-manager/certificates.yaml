apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: upsert-guard-root
  namespace: upsert-guard
  labels: {app.kubernetes.io/name: upsert-guard}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: upsert-guard-root
  namespace: upsert-guard
  labels: {app.kubernetes.io/name: upsert-guard}
spec:
  isCA: true
  commonName: upsert-guard CA
  duration: 87600h
  # With its key kept, a renewed CA still vouches for the certificate in use.
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  secretName: upsert-guard-root
  secretTemplate:
    labels: {app.kubernetes.io/name: upsert-guard}
  issuerRef: {kind: Issuer, name: upsert-guard-root}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: upsert-guard
  namespace: upsert-guard
  labels: {app.kubernetes.io/name: upsert-guard}
spec:
  ca: {secretName: upsert-guard-root}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: upsert-guard
  namespace: upsert-guard
  labels: {app.kubernetes.io/name: upsert-guard}
spec:
  dnsNames:
    - upsert-guard.upsert-guard.svc
  duration: 720h
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  secretName: upsert-guard-tls
  secretTemplate:
    labels: {app.kubernetes.io/name: upsert-guard}
  issuerRef: {kind: Issuer, name: upsert-guard}
