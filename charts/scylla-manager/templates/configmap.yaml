apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ printf "%s-config" (include "manager.name" .) | quote }}
  {{- include "manager.metadata" . | nindent 2 }}
data:
  scylla-manager.yaml: |
    {{- include "manager.config" . | nindent 4 }}
