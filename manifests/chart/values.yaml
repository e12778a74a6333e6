# README.md explains each value.
mode: enforce
recorder: true
config: {}

roles:
  list: true
  patch: true

priorityLevel:
  enabled: true

webhook:
  timeoutSeconds: 5
  lookupTimeoutSeconds: 10
  annotations: {}

tls:
  source: self-managed
  secretName: upsert-guard-tls

image:
  repository: upsert-guard
  tag: ""
  digest: ""
  pullPolicy: ""
imagePullSecrets: []

serviceAccount:
  create: true
  name: upsert-guard
  annotations: {}

replicas: 2
resources:
  requests: {cpu: 100m, memory: 192Mi}
  limits: {memory: 512Mi}
commonLabels: {}
podLabels: {}
podAnnotations: {}
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
priorityClassName: ""
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
hostNetwork: false
ports:
  https: 8443
  metrics: 8080

networkPolicy:
  enabled: false
  apiServerCIDRs: []

monitoring:
  enabled: false
  labels: {}
  runbookBaseUrl: ""
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}
