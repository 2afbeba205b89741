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
  endpoints:
    {{- range list "prometheus" "agent-prometheus" }}
    - port: {{ . }}
      relabelings:
        - {sourceLabels: [__meta_kubernetes_service_label_scylla_cluster], targetLabel: cluster}
        - {sourceLabels: [__meta_kubernetes_service_label_scylla_datacenter], targetLabel: dc}
        - {sourceLabels: [__meta_kubernetes_service_label_scylla_rack], targetLabel: rack}
    {{- end }}
{{- end }}
