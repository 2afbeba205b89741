{{- with .Values.networkPolicy }}
{{- if .create }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "manager.name" $ | quote }}
  {{- include "manager.metadata" $ | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "manager.selector" $ | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: {{ quote .operatorNamespace }}
          podSelector:
            matchLabels:
              app.kubernetes.io/component: manager-controller
        {{- range .apiFrom }}
        - {{ toJson . }}
        {{- end }}
      ports: [{port: api}]
    {{- with .metricsFrom }}
    - from: {{ toJson . }}
      ports: [{port: metrics}]
    {{- end }}
{{- end }}
{{- end }}
