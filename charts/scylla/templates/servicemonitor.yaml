{{- if .Values.serviceMonitor.create }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ printf "%s-service-monitor" (include "scylla.clusterName" .) | quote }}
  namespace: {{ .Release.Namespace | quote }}
  {{- with .Values.serviceMonitor.labels }}
  labels:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector:
    matchLabels:
      scylla/cluster: {{ include "scylla.clusterName" . | quote }}
      scylla-operator.scylladb.com/scylla-service-type: member
  {{- .Files.Get "files/endpoints.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
