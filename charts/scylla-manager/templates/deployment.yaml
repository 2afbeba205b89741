{{- $tag := .Values.image.tag | default .Chart.AppVersion | include "scylla.text" }}
{{- $repository := .Values.image.repository | trimSuffix "/" }}
{{- /* CRI-O refuses a name without its registry. */}}
{{- if eq $repository "scylladb" }}{{ $repository = "docker.io/scylladb" }}{{ end }}
{{- /* The server reads its file once, so a change to it must restart the Pod. */}}
{{- $restartOn := dict "checksum/config" (include "manager.config" . | sha256sum) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "manager.name" . | quote }}
  {{- include "manager.metadata" . | nindent 2 }}
spec:
  # Two servers on one store would each run every task, so the old one stops first.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      {{- include "manager.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "manager.selector" . | nindent 8 }}
      annotations:
        {{- merge $restartOn (.Values.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "manager.serviceAccountName" . | quote }}
      # It never calls the Kubernetes API.
      automountServiceAccountToken: false
      {{- range $key, $value := pick .Values "affinity" "imagePullSecrets" "nodeSelector" "securityContext" "tolerations" }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: scylla-manager
          image: {{ printf "%s/scylla-manager:%s" $repository $tag | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy | quote }}
          # Manager takes its login only from a config file.
          command: [/bin/sh, -ec]
          args:
            - |
              printf 'database:\n  user: |2-\n    %s\n  password: |2-\n    %s\n' \
                "`cat /mnt/store/username`" "`cat /mnt/store/password`" >/mnt/login/login.yaml
              exec /usr/bin/scylla-manager --config-file=/mnt/etc/scylla-manager/scylla-manager.yaml \
                --config-file=/mnt/login/login.yaml
          ports:
            - {name: api, containerPort: 5080}
            - {name: metrics, containerPort: 5090}
          # This route reads the store.
          readinessProbe:
            httpGet: {path: /api/v1/clusters, port: api}
            periodSeconds: 5
            timeoutSeconds: 3
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: config, mountPath: /mnt/etc/scylla-manager, readOnly: true}
            - {name: store, mountPath: /mnt/store, readOnly: true}
            - {name: login, mountPath: /mnt/login}
      volumes:
        - name: login
          emptyDir: {medium: Memory}
        - name: store
          projected:
            sources:
              - secret: {name: {{ printf "%s-store-login" (include "manager.name" .) | quote }}}
              {{- if .Values.storeTls }}
              - secret: {name: {{ printf "%s-local-user-admin" (include "scylla.clusterName" .Subcharts.scylla) | quote }}}
              {{- end }}
        - name: config
          configMap:
            name: {{ printf "%s-config" (include "manager.name" .) | quote }}
