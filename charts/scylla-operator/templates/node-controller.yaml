{{- if include "operator.hasNodeController" . }}
{{- $own := .Values.nodeController }}
{{- $controller := dict
  "root" .
  "binary" "node-controller"
  "serviceAccount" $own.serviceAccount
  "args" $own.additionalArgs
  "resources" $own.resources
  "egress" list
  "settings" (dict "DAEMON_IMAGE" (include "operator.image" (list . "node-daemon")))
}}
{{- include "operator.controller" $controller }}
{{- /* It may start privileged Pods only there. */}}
{{ include "operator.grant" (list $controller $controller.name "scylla-operator-node-tuning" (list
  (dict "apiGroups" (list "apps") "resources" (list "daemonsets") "verbs" (list "list" "watch" "create" "patch" "delete"))
  (dict "apiGroups" (list "") "resources" (list "pods") "verbs" (list "list" "watch"))
)) }}
{{- end }}
