{{- $generated := .Values.generated | default (.Files.Get "files/webhooks.yaml" | fromYaml) }}
{{- if ne (pick .Values.config "tools" "exempt" "cascade" "deletes" "protect" | toJson) (get $generated "for" | default dict | toJson) }}
{{- fail "config.tools, exempt, cascade, deletes and protect change the filter: install with the output of `upsert-guard manifests --config FILE --helm-values`" }}
{{- end }}
{{- $plan := get $generated.webhooks (include "guard.mode" .) | toJson | replace "release-namespace-placeholder" .Release.Namespace | fromJson }}
{{- range $kind, $webhooks := $plan }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: upsert-guard
  labels: {{ include "guard.labels" $ }}
  {{- if eq $.Values.tls.source "cert-manager" }}
  annotations:
    cert-manager.io/inject-ca-from: {{ $.Release.Namespace }}/upsert-guard
  {{- end }}
webhooks:
  {{- range $webhooks }}
  - clientConfig:
      service: {name: upsert-guard, namespace: {{ $.Release.Namespace | quote }}, path: {{ .path }}, port: 443}
    {{- omit . "path" | toYaml | nindent 4 }}
  {{- end }}
{{- end }}
