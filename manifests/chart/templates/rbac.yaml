apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "guard.metadata" . | nindent 2 }}
{{- $wanted := dict "upsert-guard" true "upsert-guard-list" .Values.roles.list "upsert-guard-patch" .Values.roles.patch "upsert-guard-ca" (eq .Values.tls.source "self-managed") }}
{{- range .Files.Get "files/rbac.yaml" | replace "release-namespace-placeholder" (quote .Release.Namespace) | splitList "\n---\n" }}
{{- $object := fromYaml . }}
{{- if get $wanted $object.metadata.name }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
