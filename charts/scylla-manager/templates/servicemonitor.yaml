{{- if .Values.serviceMonitor.create }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "manager.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  {{- with .Values.serviceMonitor.labels }}
  labels:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "manager.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
{{- end }}
