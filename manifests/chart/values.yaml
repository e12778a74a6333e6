image:
  repository: upsert-guard
  # Defaults to the chart's appVersion.
  tag: ""
imagePullSecrets: []

# The cluster's mode: off, audit, warn or enforce.
mode: enforce

# The rest of the configuration file. `tools`, `exempt`, `cascade`, `deletes` and `protect` change the webhooks' filter,
# which Helm cannot write: for those, install with the output of `upsert-guard manifests --config FILE --helm-values`.
config: {}
generated: {}

roles:
  list: true
  patch: true

tls:
  # self-managed, cert-manager or own-secret.
  source: self-managed
  # For own-secret it must hold tls.crt, tls.key and ca.crt.
  secretName: upsert-guard-tls

replicas: 2
resources:
  requests: {cpu: 100m, memory: 192Mi}
  limits: {memory: 512Mi}
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
priorityClassName: ""
# For clusters whose control plane cannot reach pod addresses. It needs the privileged Pod Security level.
hostNetwork: false
ports:
  https: 8443
  metrics: 8080

networkPolicy:
  enabled: false
  # Where given, only these may send reviews.
  apiServerCIDRs: []

# A ServiceMonitor and a PrometheusRule.
monitoring:
  enabled: false
  labels: {}
