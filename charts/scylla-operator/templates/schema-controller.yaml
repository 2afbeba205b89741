{{- $own := .Values.schemaController }}
{{- /* CQL, and the agents, which repair a keyspace. */}}
{{- $members := dict "app.kubernetes.io/name" "scylla" "app.kubernetes.io/managed-by" "scylla-operator" }}
{{- include "operator.controller" (dict
  "root" .
  "binary" "schema-controller"
  "serviceAccount" $own.serviceAccount
  "args" $own.additionalArgs
  "resources" $own.resources
  "egress" (list (dict
    "to" (list (dict "namespaceSelector" dict "podSelector" (dict "matchLabels" $members)))
    "ports" (list (dict "port" 9042) (dict "port" 9142) (dict "port" 10001))
  ))
  "settings" (dict "RESYNC_SECONDS" $own.resyncSeconds)
) }}
