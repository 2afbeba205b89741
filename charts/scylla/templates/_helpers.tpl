{{- define "scylla.clusterName" -}}
{{- $name := .Values.nameOverride | default .Chart.Name | toString }}
{{- $derived := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) }}
{{- .Values.fullnameOverride | default $derived | toString | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* A text value that YAML may have read as a number, such as the tag 2026.1 or the reason 20260101. */}}
{{- define "scylla.text" -}}
{{ kindIs "string" . | ternary . (toJson .) }}
{{- end }}

{{/* Not empty when the members' account exists, and this Helm can't apply a hook over it. */}}
{{- define "scylla.keepsAccount" -}}
{{- if semverCompare "<4.0.0-0" .Capabilities.HelmVersion.Version }}
{{- if lookup "v1" "ServiceAccount" .Release.Namespace (printf "%s-member" (include "scylla.clusterName" .)) }}true{{ end }}
{{- end }}
{{- end }}
