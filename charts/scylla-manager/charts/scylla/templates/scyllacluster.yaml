{{- $spec := dict
  "repository" .Values.scyllaImage.repository
  "version" (required "scyllaImage.tag must be set" .Values.scyllaImage.tag | include "scylla.text")
  "agentRepository" .Values.agentImage.repository
  "agentVersion" (required "agentImage.tag must be set" .Values.agentImage.tag | include "scylla.text")
  "datacenter" (dict "name" (include "scylla.text" .Values.datacenter) "racks" .Values.racks)
}}
{{- /* Any other value is a field of the spec: the schema admits nothing else. */}}
{{- range $key, $value := omit .Values "agentImage" "alternator" "annotations" "datacenter" "fullnameOverride" "global"
  "hostNetworking" "nameOverride" "networkPolicy" "racks" "scyllaImage" "serviceAccount" "serviceMonitor" }}
  {{- if has $key (list "forceRedeploymentReason" "managerCredentialsSecret" "scyllaArgs") }}
    {{- if $value }}{{ $_ := set $spec $key (include "scylla.text" $value) }}{{ end }}
  {{- else if or $value (eq (toJson $value) "0") }}
    {{- $_ := set $spec $key $value }}
  {{- end }}
{{- end }}
{{- if .Values.alternator.enabled }}
  {{- $_ := set $spec "alternator" (omit .Values.alternator "enabled") }}
{{- end }}
{{- if .Values.hostNetworking }}
  {{- $_ := set $spec "network" (merge (dict "hostNetworking" true) ($spec.network | default dict)) }}
{{- end }}
apiVersion: scylla.scylladb.com/v1
kind: ScyllaCluster
metadata:
  name: {{ include "scylla.clusterName" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  {{- with .Values.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- toYaml $spec | nindent 2 }}
