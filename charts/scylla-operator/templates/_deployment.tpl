{{/*
A controller's Deployment. Takes a dict: `root` ($), `binary`, `account`, `args`, `resources`, `ports`,
and `settings`, whose keys become SCYLLA_OPERATOR_<KEY> unless they are empty.
*/}}
{{- define "operator.deployment" -}}
{{- $values := .root.Values }}
{{- $security := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ printf "%s-%s" (include "operator.fullname" .root) .binary | quote }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels:
    {{- include "operator.labels" .root | nindent 4 }}
    app.kubernetes.io/component: {{ .binary }}
spec:
  # Without leader election two must not run together, not even during an upgrade.
  replicas: {{ min 1 (int $values.replicas) }}
  strategy:
    type: Recreate
  selector:
    matchLabels:
      {{- include "operator.selector" .root | nindent 6 }}
      app.kubernetes.io/component: {{ .binary }}
  template:
    metadata:
      labels:
        {{- include "operator.labels" .root | nindent 8 }}
        app.kubernetes.io/component: {{ .binary }}
      {{- with $values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ .account | quote }}
      # A Service named after the operator would add variables that look like its settings.
      enableServiceLinks: false
      securityContext:
        {{- mergeOverwrite $security ($values.securityContext | default dict) | toYaml | nindent 8 }}
      {{- range $key, $value := pick $values "affinity" "imagePullSecrets" "nodeSelector" "tolerations" }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: {{ .binary }}
          image: {{ include "operator.image" (list .root .binary) | quote }}
          imagePullPolicy: {{ $values.image.pullPolicy | quote }}
          {{- with .args }}
          args:
            {{- toStrings . | toYaml | nindent 12 }}
          {{- end }}
          env:
            {{- range $key, $value := set .settings "LOG_LEVEL" (include "operator.logLevel" .root) }}
            {{- if $value }}
            - name: SCYLLA_OPERATOR_{{ $key }}
              value: {{ include "operator.text" $value | quote }}
            {{- end }}
            {{- end }}
          {{- range $key, $value := pick . "ports" "resources" }}
          {{- if $value }}
          {{- dict $key $value | toYaml | nindent 10 }}
          {{- end }}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
{{- end }}
