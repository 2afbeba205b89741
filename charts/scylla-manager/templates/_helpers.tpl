{{- define "manager.name" -}}
{{ .Values.fullnameOverride | default .Values.nameOverride | default .Chart.Name | toString | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "manager.serviceAccountName" -}}
{{ .Values.serviceAccount.name | default (.Values.serviceAccount.create | ternary (include "manager.name" .) "default") }}
{{- end }}

{{- define "manager.selector" -}}
app.kubernetes.io/name: {{ .Values.nameOverride | default .Chart.Name | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "manager.metadata" -}}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "manager.selector" . | nindent 2 }}
{{- end }}

{{/* scylla-manager.yaml. The store is reached through the Services of its members. */}}
{{- define "manager.config" -}}
{{- $store := .Subcharts.scylla }}
{{- $prefix := printf "%s-%s" (include "scylla.clusterName" $store) (include "scylla.text" $store.Values.datacenter) }}
{{- $hosts := list }}
{{- range $rack := $store.Values.racks }}
  {{- range until (int $rack.members) }}
    {{- $hosts = append $hosts (printf "%s-%v-%d" $prefix $rack.name .) }}
  {{- end }}
{{- end }}
{{- if not $hosts }}{{ fail "scylla.racks has no members: Manager needs a store" }}{{ end }}
{{- $config := dict "http" ":5080" "logger" (dict "level" .Values.logLevel) "database" (dict "hosts" $hosts) }}
{{- if .Values.storeTls }}
  {{- $_ := merge $config.database (dict "ssl" true "port" 9142) }}
  {{- /* A store that was founded without passwords asks for a client certificate. */}}
  {{- $_ := set $config "ssl" (dict "cert_file" "/mnt/store/ca.crt" "user_cert_file" "/mnt/store/tls.crt" "user_key_file" "/mnt/store/tls.key") }}
{{- end }}
{{- toYaml $config }}
{{- end }}
