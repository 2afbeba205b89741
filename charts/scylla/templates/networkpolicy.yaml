{{- with .Values.networkPolicy }}
{{- if .create }}
{{- $name := include "scylla.clusterName" $ }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ quote $name }}
  namespace: {{ $.Release.Namespace | quote }}
spec:
  podSelector:
    matchLabels:
      scylla/cluster: {{ quote $name }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              scylla/cluster: {{ quote $name }}
    # The sidecar, and the agent of a Pod that the Go operator built.
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: {{ quote .operatorNamespace }}
          podSelector:
            matchLabels:
              app.kubernetes.io/component: cluster-controller
      ports: [{port: 8080}, {port: 10001}]
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: {{ quote .operatorNamespace }}
          podSelector:
            matchLabels:
              app.kubernetes.io/component: schema-controller
      ports: [{port: 9042}, {port: 9142}, {port: 10001}]
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: {{ quote .operatorNamespace }}
          podSelector:
            matchLabels:
              app.kubernetes.io/component: manager-controller
      ports: [{port: 9042}, {port: 9142}]
    {{- $clientPorts := list 9042 9142 19042 19142 }}
    {{- if $.Values.alternator.enabled }}
    {{- $clientPorts = concat $clientPorts (list ($.Values.alternator.port | default 8000) 8043) }}
    {{- end }}
    {{- $manager := dict "namespaceSelector" (dict "matchLabels" (dict "kubernetes.io/metadata.name" .managerNamespace)) }}
    {{- range list
      (list (list $manager) (append $clientPorts 10001))
      (list .clientsFrom $clientPorts)
      (list .nodesFrom (list 7000 7001))
      (list .metricsFrom (list 5090 9100 9180))
    }}
    {{- /* A rule without peers would admit everyone. */}}
    {{- if first . }}
    - from: {{ first . | toJson }}
      ports:
        {{- range last . }}
        - port: {{ int . }}
        {{- end }}
    {{- end }}
    {{- end }}
{{- end }}
{{- end }}
