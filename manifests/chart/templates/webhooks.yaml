{{- include "guard.newerDefaults" . }}
{{- $annotations := dict "upsert-guard.io/self-registered" "true" }}
{{- if eq .Values.tls.source "cert-manager" }}
{{- $_ := set $annotations "cert-manager.io/inject-ca-from" (printf "%s/upsert-guard" .Release.Namespace) }}
{{- end }}
{{- $kinds := list "ValidatingWebhookConfiguration" }}
{{- if include "guard.records" . }}{{ $kinds = append $kinds "MutatingWebhookConfiguration" }}{{ end }}
{{- range $kind := $kinds }}
---
# The guard fills in `webhooks`, from the configuration that it runs.
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: upsert-guard
  labels: {{ include "guard.labels" $ }}
  annotations: {{ include "guard.texts" (list $annotations $.Values.webhook.annotations) }}
{{- /* Webhooks that an earlier revision listed stay until the new pods replace them, or Helm would take them away at once. */}}
{{- $live := and $.Release.IsUpgrade (lookup "admissionregistration.k8s.io/v1" $kind "" "upsert-guard") }}
{{- if and $live $live.webhooks (not (hasKey ($live.metadata.annotations | default dict) "upsert-guard.io/self-registered")) }}
{{- range $live.webhooks }}{{ $_ := unset .clientConfig "caBundle" }}{{ end }}
webhooks: {{ toJson $live.webhooks }}
{{- end }}
{{- end }}
