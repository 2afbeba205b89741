{{- $own := .Values.managerController }}
{{- if $own.enabled }}
{{ include "operator.deployment" (dict
  "root" .
  "binary" "manager-controller"
  "account" (include "operator.managerAccountName" .)
  "args" $own.additionalArgs
  "resources" $own.resources
  "ports" (list (dict "name" "metrics" "containerPort" 8080))
  "settings" (dict
    "MANAGER_URL" $own.managerUrl
    "INSTALLATION_ID" $own.installationId
    "RESYNC_SECONDS" $own.resyncSeconds
    "MANAGER_TIMEOUT_SECONDS" $own.timeoutSeconds
  )
) }}
{{- end }}
