groups:
  - name: scylla-operator
    interval: 15s
    rules:
      # The reason is no label of an alert, since a new one would start its time afresh.
      - alert: ScyllaClusterNotServing
        expr: >-
          max by (namespace, cluster) (scylla_operator_cluster_condition{condition="Serving"}) == 0
          unless on (namespace, cluster) scylla_operator_cluster_condition_reason{condition="Serving", reason=~"NotStarted|Stopped"}
        for: 45s
        labels: {severity: critical}
        annotations:
          runbook_url: docs/alerts.md#scyllaclusternotserving
          summary: "{{ $labels.namespace }}/{{ $labels.cluster }} can't serve reads and writes at quorum."
          description: >-
            {{ with printf "scylla_operator_cluster_condition_reason{namespace=%q,cluster=%q,condition='Serving'}" $labels.namespace $labels.cluster | query -}}
            The reason is {{ . | first | label "reason" }}.{{ end }} Run: kubectl scylla status {{ $labels.cluster }} --namespace {{ $labels.namespace }}
      - alert: ScyllaClusterDegraded
        expr: max by (namespace, cluster) (scylla_operator_cluster_condition{condition="Degraded"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          runbook_url: docs/alerts.md#scyllaclusterdegraded
          summary: "{{ $labels.namespace }}/{{ $labels.cluster }} needs a person."
          description: >-
            {{ with printf "scylla_operator_cluster_condition_reason{namespace=%q,cluster=%q,condition='Degraded'}" $labels.namespace $labels.cluster | query -}}
            The reason is {{ . | first | label "reason" }}.{{ end }} Run: kubectl scylla status {{ $labels.cluster }} --namespace {{ $labels.namespace }}
      - alert: ScyllaMembersDown
        expr: max by (namespace, cluster) (scylla_operator_members{state=~"Unready|Lost"}) > 0
        for: 30m
        labels: {severity: critical}
        annotations:
          runbook_url: docs/alerts.md#scyllamembersdown
          summary: "{{ $labels.namespace }}/{{ $labels.cluster }} has had a member down for half an hour."
      - alert: ScyllaClusterStillProgressing
        expr: max by (namespace, cluster) (scylla_operator_cluster_condition{condition="Progressing"}) == 1
        for: 12h
        labels: {severity: info}
        annotations:
          runbook_url: docs/alerts.md#scyllaclusterstillprogressing
          summary: "{{ $labels.namespace }}/{{ $labels.cluster }} has been changing for 12 hours."
          description: >-
            {{ with printf "scylla_operator_cluster_condition_reason{namespace=%q,cluster=%q,condition='Progressing'}" $labels.namespace $labels.cluster | query -}}
            The reason is {{ . | first | label "reason" }}.{{ end }} Run: kubectl scylla status {{ $labels.cluster }} --namespace {{ $labels.namespace }}
      - alert: ScyllaDiskFilling
        expr: max by (namespace, cluster, member) (scylla_operator_member_disk_used_percent) >= 85
        for: 15m
        labels: {severity: warning}
        annotations:
          runbook_url: docs/alerts.md#scylladiskfilling
          summary: "The volume of {{ $labels.namespace }}/{{ $labels.member }} is {{ $value }}% full."
      - alert: ScyllaDiskAlmostFull
        expr: max by (namespace, cluster, member) (scylla_operator_member_disk_used_percent) >= 94
        for: 1m
        labels: {severity: critical}
        annotations:
          runbook_url: docs/alerts.md#scylladiskalmostfull
          summary: "The volume of {{ $labels.namespace }}/{{ $labels.member }} is {{ $value }}% full. ScyllaDB refuses writes at 98%."
      - alert: ScyllaCertificateExpiring
        expr: min by (namespace, cluster, secret) (scylla_operator_certificate_expiry_timestamp_seconds) - time() < 7 * 24 * 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          runbook_url: docs/alerts.md#scyllacertificateexpiring
          summary: "The certificate in Secret {{ $labels.namespace }}/{{ $labels.secret }} expires within a week."
      - alert: ScyllaTaskFailing
        expr: max by (namespace, cluster, type, task) (scylla_operator_task_failing) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          runbook_url: docs/alerts.md#scyllataskfailing
          summary: "The {{ $labels.type }} {{ $labels.task }} of {{ $labels.namespace }}/{{ $labels.cluster }} has failed."
      - alert: ScyllaTaskOverdue
        expr: max by (namespace, cluster, type, task) (scylla_operator_task_overdue) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          runbook_url: docs/alerts.md#scyllataskoverdue
          summary: "The {{ $labels.type }} {{ $labels.task }} of {{ $labels.namespace }}/{{ $labels.cluster }} has missed two runs."
      - alert: ScyllaBackupNotRestorable
        expr: max by (namespace, cluster, task) (scylla_operator_verification_failing) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          runbook_url: docs/alerts.md#scyllabackupnotrestorable
          summary: "The backup {{ $labels.task }} of {{ $labels.namespace }}/{{ $labels.cluster }} could not be restored."
      - alert: ScyllaVerificationOverdue
        expr: time() - max by (namespace, cluster, task) (scylla_operator_verification_due_timestamp_seconds) > 12 * 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          runbook_url: docs/alerts.md#scyllaverificationoverdue
          summary: "The backup {{ $labels.task }} of {{ $labels.namespace }}/{{ $labels.cluster }} has been due for a verification for 12 hours."
      - alert: ScyllaOperatorRequestsFailing
        expr: sum by (namespace, job, source) (rate(scylla_operator_errors_total[5m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          runbook_url: docs/alerts.md#scyllaoperatorrequestsfailing
          summary: "{{ $labels.job }} keeps meeting {{ $labels.source }} errors. See its log."
      - alert: ScyllaOperatorBehind
        expr: max by (namespace, job) (scylla_operator_queue{state="waiting"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          runbook_url: docs/alerts.md#scyllaoperatorbehind
          summary: "{{ $labels.job }} has had clusters waiting for their turn for 15 minutes."
