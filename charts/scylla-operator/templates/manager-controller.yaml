{{- $own := .Values.managerController }}
{{- if $own.enabled }}
{{- include "operator.controller" (dict
  "root" .
  "binary" "manager-controller"
  "serviceAccount" $own.serviceAccount
  "args" $own.additionalArgs
  "resources" $own.resources
  "egress" (list (dict "to" (list (dict "namespaceSelector" dict)) "ports" (list (dict "port" 5080))))
  "settings" (dict
    "MANAGER_URL" $own.managerUrl
    "INSTALLATION_ID" $own.installationId
    "RESYNC_SECONDS" $own.resyncSeconds
    "MANAGER_TIMEOUT_SECONDS" $own.timeoutSeconds
  )
) }}
{{- end }}
