{{- $spec := dict
  "repository" .Values.scyllaImage.repository
  "version" (required "scyllaImage.tag must be set" .Values.scyllaImage.tag | include "scylla.text")
  "agentRepository" .Values.agentImage.repository
  "agentVersion" (required "agentImage.tag must be set" .Values.agentImage.tag | include "scylla.text")
  "datacenter" (dict "name" (include "scylla.text" .Values.datacenter) "racks" .Values.racks)
}}
{{- range $key, $value := pick .Values "automaticOrphanedNodeCleanup" "backups" "cpuset" "developerMode"
  "dnsDomains" "exposeOptions" "externalSeeds" "imagePullSecrets" "podMetadata" "repairs" "sysctls" }}
  {{- if $value }}{{ $_ := set $spec $key $value }}{{ end }}
{{- end }}
{{- range $key, $value := pick .Values "forceRedeploymentReason" "managerCredentialsSecret" "scyllaArgs" }}
  {{- if $value }}{{ $_ := set $spec $key (include "scylla.text" $value) }}{{ end }}
{{- end }}
{{- range $key, $value := pick .Values "minReadySeconds" "minTerminationGracePeriodSeconds" }}
  {{- if not (kindIs "invalid" $value) }}{{ $_ := set $spec $key $value }}{{ end }}
{{- end }}
{{- if .Values.alternator.enabled }}
  {{- $_ := set $spec "alternator" (omit .Values.alternator "enabled") }}
{{- end }}
{{- if .Values.hostNetworking }}
  {{- $_ := set $spec "network" (dict "hostNetworking" true) }}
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
