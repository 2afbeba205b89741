{{- $own := .Values.monitoringController }}
{{- if $own.enabled }}
{{- $service := printf "%s-metrics" (include "operator.fullname" .) }}
{{- include "operator.controller" (dict
  "root" .
  "binary" "monitoring-controller"
  "serviceAccount" $own.serviceAccount
  "args" $own.additionalArgs
  "resources" $own.resources
  "egress" list
  "settings" (dict "CLUSTER_DOMAIN" .Values.clusterDomain "METRICS_SERVICE" (printf "%s.%s" $service .Release.Namespace))
) }}
---
# A managed Prometheus finds the controllers by this name.
apiVersion: v1
kind: Service
metadata:
  {{- include "operator.metadata" (dict "root" . "name" $service) | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "operator.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
{{- end }}
