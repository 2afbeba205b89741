apiVersion: v1
kind: Service
metadata:
  name: {{ include "manager.name" . | quote }}
  {{- include "manager.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "manager.selector" . | nindent 4 }}
  ports:
    - {name: api, port: 80, targetPort: api}
    - {name: metrics, port: 5090, targetPort: metrics}
