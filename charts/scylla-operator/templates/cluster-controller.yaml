{{- include "operator.refuseGoRelease" . }}
{{- /* The sidecars, and the agents of Pods that the Go operator built. */}}
{{- $members := dict "app.kubernetes.io/name" "scylla" "app.kubernetes.io/managed-by" "scylla-operator" }}
{{- include "operator.controller" (dict
  "root" .
  "binary" "cluster-controller"
  "serviceAccount" .Values.serviceAccount
  "args" (include "operator.args" . | fromJson).ours
  "resources" .Values.resources
  "egress" (list (dict
    "to" (list (dict "namespaceSelector" dict "podSelector" (dict "matchLabels" $members)))
    "ports" (list (dict "port" 8080) (dict "port" 10001))
  ))
  "settings" (dict
    "CLUSTER_DOMAIN" .Values.clusterDomain
    "SIDECAR_IMAGE" (.Values.sidecarImage | default (include "operator.image" (list . "node-sidecar")))
  )
) }}
