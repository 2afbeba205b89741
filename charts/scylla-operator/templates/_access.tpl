{{/* A controller's account and rights. Takes the dict of "operator.controller". */}}
{{- define "operator.access" -}}
{{- $home := .root.Release.Namespace }}
{{- if .serviceAccount.create }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "operator.metadata" (merge (dict "name" .account) .) | nindent 2 }}
  {{- with .serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{- $rules := include (print "operator.rules." .binary) .root | fromYamlArray }}
{{- range .root.Values.watchNamespaces | default (list "") | toStrings | uniq }}
{{ include "operator.grant" (list $ $.name . $rules) }}
{{- end }}

{{- $own := list (dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") "resourceNames" (list .name) "verbs" (list "get" "create" "patch")) }}
{{- if and .root.Values.watchNamespaces (eq .binary "manager-controller") }}
  {{- /* Its UID is then the default installation ID. */}}
  {{- $own = append $own (dict "apiGroups" (list "") "resources" (list "namespaces") "resourceNames" (list $home) "verbs" (list "get")) }}
{{- end }}
{{ include "operator.grant" (list . (print .name "-home") $home $own) }}
{{- end }}

{{/* A role and its binding. Takes (list CONTROLLER NAME NAMESPACE RULES); no namespace means all. */}}
{{- define "operator.grant" -}}
{{- $controller := index . 0 }}
{{- $metadata := dict "name" (index . 1) "labels" (include "operator.labels" $controller.root | fromYaml) }}
{{- $kind := "ClusterRole" }}
{{- with index . 2 }}{{ $kind = "Role" }}{{ $_ := set $metadata "namespace" . }}{{ end }}
{{- with $controller.annotations }}{{ $_ := set $metadata "annotations" . }}{{ end -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ dict "metadata" $metadata "rules" (index . 3) | toYaml }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ dict "metadata" $metadata | toYaml }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $metadata.name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ $controller.account | quote }}
    namespace: {{ $controller.root.Release.Namespace | quote }}
{{- end }}
