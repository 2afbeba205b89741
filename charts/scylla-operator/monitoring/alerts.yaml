groups:
  - name: scylla-operator
    rules:
      - alert: ScyllaClusterDegraded
        expr: max by (namespace, cluster) (scylla_operator_cluster_condition{condition="Degraded"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.cluster }} needs a person. Its Degraded condition says why."
      - alert: ScyllaMembersDown
        expr: max by (namespace, cluster) (scylla_operator_members{state=~"Unready|Lost"}) > 0
        for: 30m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.cluster }} has had a member down for half an hour."
      - alert: ScyllaClusterStillProgressing
        expr: max by (namespace, cluster) (scylla_operator_cluster_condition{condition="Progressing"}) == 1
        for: 12h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.cluster }} has been changing for 12 hours."
      - alert: ScyllaTaskFailing
        expr: max by (namespace, cluster, type, task) (scylla_operator_task_failing) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.type }} {{ $labels.task }} of {{ $labels.namespace }}/{{ $labels.cluster }} has failed."
      - alert: ScyllaTaskOverdue
        expr: max by (namespace, cluster, type, task) (scylla_operator_task_overdue) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.type }} {{ $labels.task }} of {{ $labels.namespace }}/{{ $labels.cluster }} has missed two runs."
      - alert: ScyllaOperatorRequestsFailing
        expr: sum by (namespace, job, source) (rate(scylla_operator_errors_total[5m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} keeps meeting {{ $labels.source }} errors. See its log."
      - alert: ScyllaOperatorBehind
        expr: max by (namespace, job) (scylla_operator_queue{state="waiting"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} has had clusters waiting for their turn for 15 minutes."
