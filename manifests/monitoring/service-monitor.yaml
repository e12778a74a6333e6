apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: upsert-guard
  namespace: upsert-guard
  labels: {app.kubernetes.io/name: upsert-guard}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: upsert-guard}
  endpoints:
    - port: metrics
      interval: 30s
      # Keeps the `namespace` label of upsert_guard_fired_total from being renamed.
      honorLabels: true
