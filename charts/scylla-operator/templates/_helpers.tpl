{{- define "operator.name" -}}
{{ .Values.nameOverride | default .Chart.Name | toString | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* Short enough that "-cluster-controller" or "-manager-controller" fits within 63 characters. */}}
{{- define "operator.fullname" -}}
{{- $name := include "operator.name" . }}
{{- $derived := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) }}
{{- .Values.fullnameOverride | default $derived | toString | trunc 44 | trimSuffix "-" }}
{{- end }}

{{/* Not empty if node-controller is installed. Nodes belong to no namespace. */}}
{{- define "operator.hasNodeController" -}}
{{- if and .Values.nodeController.enabled (not .Values.watchNamespaces) }}true{{ end }}
{{- end }}

{{- define "operator.controllerName" -}}
{{ include "operator.fullname" . }}-cluster-controller
{{- end }}

{{- define "operator.selector" -}}
app.kubernetes.io/name: {{ include "operator.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "operator.labels" -}}
{{ include "operator.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* Takes a dict: `root` and `binary`. */}}
{{- define "operator.podSelector" -}}
{{ include "operator.selector" .root }}
app.kubernetes.io/component: {{ .binary }}
{{- end }}

{{/* Takes a dict: `root` and `name`, and perhaps `component` or `binary`, `labels` and `annotations`. */}}
{{- define "operator.metadata" -}}
{{- $labels := merge (include "operator.labels" .root | fromYaml) (.labels | default dict) }}
{{- with .component | default .binary }}{{ $_ := set $labels "app.kubernetes.io/component" . }}{{ end }}
{{- $metadata := dict "name" (toString .name) "namespace" .root.Release.Namespace "labels" $labels }}
{{- merge $metadata (pick . "annotations") | toYaml }}
{{- end }}

{{/* YAML reads a long run of digits as a float, which would print with an exponent. */}}
{{- define "operator.text" -}}
{{ kindIs "string" . | ternary . (toJson .) }}
{{- end }}

{{/* Takes (list $ BINARY). */}}
{{- define "operator.image" -}}
{{- $root := first . }}
{{- $repository := $root.Values.image.repository }}
{{- $tag := $root.Values.image.tag | default "" | include "operator.text" }}
{{- if include "operator.namesGoImage" $root }}
  {{- $repository = "" }}
  {{- if regexMatch `^(v?1\.[0-9]|latest)|@` $tag }}{{ $tag = "" }}{{ end }}
{{- end }}
{{- $repository = $repository | default (index $root.Chart.Annotations "scylla-operator.scylladb.com/image-repository") }}
{{- printf "%s/%s:%s" (trimSuffix "/" $repository) (last .) ($tag | default $root.Chart.AppVersion) }}
{{- end }}

{{- define "operator.logLevel" -}}
{{- $level := .Values.logLevel | toString | lower }}
{{- if has $level (list "error" "warn" "info" "debug" "trace") }}{{ $level }}
{{- else if not (regexMatch "^[0-9]+$" $level) }}
{{- fail (printf "logLevel is %q: use error, warn, info, debug, trace or a number" $level) }}
{{- else if le (atoi $level) 2 }}info
{{- else if le (atoi $level) 4 }}debug
{{- else }}trace
{{- end }}
{{- end }}

{{/*
Not empty if this object is missing or this release's. Helm refuses any other, such as the Go operator's.
Takes a dict: `root`, `kind`, `namespace` and `name`.
*/}}
{{- define "operator.mayOwn" -}}
{{- $live := lookup "v1" .kind .namespace .name }}
{{- $marks := dig "metadata" "annotations" dict $live }}
{{- $owner := list (get $marks "meta.helm.sh/release-name") (get $marks "meta.helm.sh/release-namespace") }}
{{- if or (not $live) (deepEqual $owner (list .root.Release.Name .root.Release.Namespace)) }}true{{ end }}
{{- end }}
