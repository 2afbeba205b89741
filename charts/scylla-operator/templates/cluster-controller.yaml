{{- $security := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "operator.controllerName" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "operator.labels" . | nindent 4 }}
    app.kubernetes.io/component: cluster-controller
spec:
  # Without leader election two must not run together, not even during an upgrade.
  replicas: {{ min 1 (int .Values.replicas) }}
  strategy:
    type: Recreate
  selector:
    matchLabels:
      {{- include "operator.selector" . | nindent 6 }}
      app.kubernetes.io/component: cluster-controller
  template:
    metadata:
      labels:
        {{- include "operator.labels" . | nindent 8 }}
        app.kubernetes.io/component: cluster-controller
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "operator.serviceAccountName" . | quote }}
      # A Service named after the operator would add variables that look like its settings.
      enableServiceLinks: false
      securityContext:
        {{- mergeOverwrite $security (.Values.securityContext | default dict) | toYaml | nindent 8 }}
      {{- range $key, $value := pick .Values "affinity" "imagePullSecrets" "nodeSelector" "tolerations" }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: cluster-controller
          image: {{ include "operator.image" (list . "cluster-controller") | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy | quote }}
          {{- with .Values.additionalArgs }}
          args:
            {{- toStrings . | toYaml | nindent 12 }}
          {{- end }}
          env:
            - name: SCYLLA_OPERATOR_SIDECAR_IMAGE
              value: {{ .Values.sidecarImage | default (include "operator.image" (list . "node-sidecar")) | quote }}
            - name: SCYLLA_OPERATOR_LOG_LEVEL
              value: {{ include "operator.logLevel" . | quote }}
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
