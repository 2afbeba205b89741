{{- $own := .Values.managerController }}
{{- if $own.enabled }}
{{- if and (hasPrefix "https:" (lower (toString $own.managerUrl))) (not $own.managerCaConfigMap) }}
{{- fail "managerController.managerCaConfigMap must be set for an https:// managerUrl, since the image has no CAs" }}
{{- end }}
{{- /* A restore creates tables over CQL. */}}
{{- $members := dict "app.kubernetes.io/name" "scylla" "app.kubernetes.io/managed-by" "scylla-operator" }}
{{- include "operator.controller" (dict
  "root" .
  "binary" "manager-controller"
  "serviceAccount" $own.serviceAccount
  "args" $own.additionalArgs
  "resources" $own.resources
  "egress" (list
    (dict "to" (list (dict "namespaceSelector" dict)) "ports" (list (dict "port" 5080)))
    (dict
      "to" (list (dict "namespaceSelector" dict "podSelector" (dict "matchLabels" $members)))
      "ports" (list (dict "port" 9042) (dict "port" 9142))
    )
  )
  "caConfigMap" $own.managerCaConfigMap
  "settings" (dict
    "MANAGER_CA_FILE" (empty $own.managerCaConfigMap | ternary "" "/manager-ca/ca.crt")
    "MANAGER_URL" $own.managerUrl
    "INSTALLATION_ID" $own.installationId
    "RESYNC_SECONDS" $own.resyncSeconds
    "MANAGER_TIMEOUT_SECONDS" $own.timeoutSeconds
  )
) }}
{{- end }}
