{{/*
All objects of one controller. Takes a dict: `root` ($), `binary`, `args`, `resources`, `serviceAccount`,
`egress` (NetworkPolicy rules), and `settings`, whose keys become SCYLLA_OPERATOR_<KEY> unless they are empty.
*/}}
{{- define "operator.controller" -}}
{{- $_ := set . "name" (printf "%s-%s" (include "operator.fullname" .root) .binary | trunc 63) }}
{{- if not (or .serviceAccount.create .serviceAccount.name) }}
  {{- fail (printf "%s: serviceAccount.name must be set when its `create` is false" .binary) }}
{{- end }}
{{- $_ := set . "account" (.serviceAccount.name | default .name) }}
{{- include "operator.access" . }}
---
{{ include "operator.deployment" . }}
{{- if gt (int .root.Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "operator.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "operator.podSelector" . | nindent 6 }}
{{- end }}
{{- if .root.Values.serviceMonitor.create }}
---
{{ include "operator.serviceMonitor" . }}
{{- end }}
{{- if .root.Values.networkPolicy.create }}
---
{{ include "operator.networkPolicy" . }}
{{- end }}
{{- end }}

{{- define "operator.deployment" -}}
{{- $values := .root.Values }}
{{- $settings := merge .settings (dict
  "LEASE" .name
  "LOG_FORMAT" $values.logFormat
  "LOG_LEVEL" (include "operator.logLevel" .root)
  "WATCH_NAMESPACES" (join "," $values.watchNamespaces)
) -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "operator.metadata" . | nindent 2 }}
spec:
  replicas: {{ int $values.replicas }}
  selector:
    matchLabels:
      {{- include "operator.podSelector" . | nindent 6 }}
  template:
    {{- include "operator.pod" . | nindent 4 }}
          env:
            {{- range $key, $value := $settings }}
            {{- if $value }}
            - name: SCYLLA_OPERATOR_{{ $key }}
              value: {{ include "operator.text" $value | quote }}
            {{- end }}
            {{- end }}
            # A restarted container then needn't wait for its own Lease to run out.
            - name: SCYLLA_OPERATOR_LEASE_HOLDER
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          ports:
            - {name: metrics, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          {{- with .caConfigMap }}
          volumeMounts:
            - {name: manager-ca, mountPath: /manager-ca}
      volumes:
        - name: manager-ca
          configMap: {name: {{ quote . }}}
          {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "operator.podSelector" . | nindent 14 }}
{{- end }}

{{- define "operator.serviceMonitor" -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "operator.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "operator.podSelector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "operator.metadata" (merge (dict "labels" .root.Values.serviceMonitor.labels) .) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "operator.podSelector" . | nindent 6 }}
  endpoints:
    - port: metrics
      # So that `namespace` stays that of the cluster that a series is about.
      honorLabels: true
{{- end }}

{{- define "operator.networkPolicy" -}}
{{- $policy := .root.Values.networkPolicy -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "operator.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "operator.podSelector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: metrics}]
      {{- with $policy.metricsFrom }}
      from: {{ toJson . }}
      {{- end }}
  egress:
    {{- /* OpenShift's DNS Pods listen on 5353, and a policy sees the Pod's port. */}}
    {{- range list 53 5353 }}
    - ports: [{port: {{ . }}, protocol: UDP}, {port: {{ . }}, protocol: TCP}]
    {{- end }}
    {{- range $policy.apiServerPorts }}
    - ports: [{port: {{ int . }}}]
    {{- end }}
    {{- with concat .egress ($policy.extraEgress | default list) }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
