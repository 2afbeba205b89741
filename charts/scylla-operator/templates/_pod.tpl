{{/*
A Pod template that meets the restricted Pod Security Standard. It ends inside its one container, so that
the caller can go on. Takes a dict: `root`, `binary`, `account`, `args`, `resources`, and perhaps `component`.
*/}}
{{- define "operator.pod" -}}
{{- $values := .root.Values }}
{{- $security := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") -}}
metadata:
  labels:
    {{- include "operator.labels" .root | nindent 4 }}
    app.kubernetes.io/component: {{ .component | default .binary }}
  {{- with $values.podAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  serviceAccountName: {{ .account | quote }}
  # A Service named after the operator would add variables that look like its settings.
  enableServiceLinks: false
  securityContext:
    {{- mergeOverwrite $security ($values.securityContext | default dict) | toYaml | nindent 4 }}
  {{- range $key, $value := pick $values "affinity" "imagePullSecrets" "nodeSelector" "tolerations" }}
  {{- if $value }}
  {{- dict $key $value | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  containers:
    - name: {{ .binary }}
      image: {{ include "operator.image" (list .root .binary) | quote }}
      imagePullPolicy: {{ $values.image.pullPolicy | quote }}
      {{- with .args }}
      args:
        {{- toStrings . | toYaml | nindent 8 }}
      {{- end }}
      {{- with .resources }}
      resources:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      terminationMessagePolicy: FallbackToLogsOnError
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
{{- end }}
