{{- define "guard.labels" -}}
{app.kubernetes.io/name: upsert-guard}
{{- end }}

{{- define "guard.metadata" -}}
name: upsert-guard
namespace: {{ .Release.Namespace | quote }}
labels: {{ include "guard.labels" . }}
{{- end }}

{{/* YAML reads an unquoted `off` as false. */}}
{{- define "guard.mode" -}}
{{ .Values.mode | default "off" }}
{{- end }}

{{- define "guard.config" -}}
{{- range $key := list "mode" "namespace" "roles" }}
{{- if hasKey $.Values.config $key }}
{{- fail (printf "config.%s is not read: set the value `mode` or `roles`, or the release's namespace" $key) }}
{{- end }}
{{- end -}}
{{ merge (dict "mode" (include "guard.mode" .)) .Values.config | toYaml }}
{{ end }}
