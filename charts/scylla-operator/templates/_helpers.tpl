{{- define "operator.name" -}}
{{ .Values.nameOverride | default .Chart.Name | toString | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* Short enough that "-cluster-controller" or "-manager-controller" fits within 63 characters. */}}
{{- define "operator.fullname" -}}
{{- $name := include "operator.name" . }}
{{- $derived := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) }}
{{- .Values.fullnameOverride | default $derived | toString | trunc 44 | trimSuffix "-" }}
{{- end }}

{{- define "operator.controllerName" -}}
{{ include "operator.fullname" . }}-cluster-controller
{{- end }}

{{- define "operator.serviceAccountName" -}}
{{- if .Values.serviceAccount.create }}
{{- .Values.serviceAccount.name | default (include "operator.fullname" .) }}
{{- else }}
{{- required "serviceAccount.name must be set when serviceAccount.create is false" .Values.serviceAccount.name }}
{{- end }}
{{- end }}

{{- define "operator.managerControllerName" -}}
{{ include "operator.fullname" . }}-manager-controller
{{- end }}

{{- define "operator.managerAccountName" -}}
{{- $account := .Values.managerController.serviceAccount }}
{{- if $account.create }}
{{- $account.name | default (include "operator.managerControllerName" .) }}
{{- else }}
{{- required "managerController.serviceAccount.name must be set when its `create` is false" $account.name }}
{{- end }}
{{- end }}

{{- define "operator.selector" -}}
app.kubernetes.io/name: {{ include "operator.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "operator.labels" -}}
{{ include "operator.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* YAML reads a long run of digits as a float, which would print with an exponent. */}}
{{- define "operator.text" -}}
{{ kindIs "string" . | ternary . (toJson .) }}
{{- end }}

{{/* Takes (list $ BINARY). */}}
{{- define "operator.image" -}}
{{- $root := first . }}
{{- $tag := $root.Values.image.tag | default $root.Chart.AppVersion }}
{{- printf "%s/%s:%s" ($root.Values.image.repository | trimSuffix "/") (last .) (include "operator.text" $tag) }}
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
