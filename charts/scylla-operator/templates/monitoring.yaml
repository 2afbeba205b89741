{{- $name := include "operator.fullname" . }}
{{- with .Values.prometheusRule }}
{{- if .create }}
{{- $rules := $.Files.Get "monitoring/alerts.yaml" | fromYaml }}
{{- $runbook := .runbookUrl }}
{{- range $rules.groups }}
{{- range .rules }}
{{- $_ := set .annotations "runbook_url" (print $runbook "#" (lower .alert)) }}
{{- end }}
{{- end }}
{{- $binaries := list "cluster-controller" "schema-controller" }}
{{- if $.Values.managerController.enabled }}{{ $binaries = append $binaries "manager-controller" }}{{ end }}
{{- if $.Values.monitoringController.enabled }}{{ $binaries = append $binaries "monitoring-controller" }}{{ end }}
{{- if include "operator.hasNodeController" $ }}{{ $binaries = append $binaries "node-controller" }}{{ end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "operator.metadata" (dict "root" $ "name" (print $name "-alerts") "labels" .labels) | nindent 2 }}
spec:
  groups:
    {{- toYaml $rules.groups | nindent 4 }}
    # These must name what they expect, since a controller that is down has no series.
    - name: scylla-operator-leaders
      rules:
        {{- range $binaries }}
        {{- $job := printf "%s-%s" $name . | trunc 63 }}
        - alert: ScyllaOperatorHasNoLeader
          expr: absent(scylla_operator_leader{namespace="{{ $.Release.Namespace }}", job="{{ $job }}"} == 1)
          for: 5m
          labels: {severity: critical, job: "{{ $job }}"}
          annotations:
            summary: No replica of {{ . }} leads, so nothing is reconciled.
            runbook_url: {{ print $runbook "#scyllaoperatorhasnoleader" | quote }}
        {{- end }}
{{- end }}
{{- end }}
{{- with .Values.grafanaDashboard }}
{{- if .create }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "operator.metadata" (dict "root" $ "name" (print $name "-dashboard") "labels" .labels) | nindent 2 }}
data:
  scylla-operator.json: {{ $.Files.Get "monitoring/dashboard.json" | quote }}
{{- end }}
{{- end }}
