# docs/alerts.md says what to do about each.
groups:
  - name: scylladb
    rules:
      - alert: ScyllaDBMemberDown
        expr: up{namespace="$namespace", endpoint="prometheus", dc!=""} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Member {{ $labels.pod }} of {{ $labels.cluster }} has not answered for ten minutes.
      - alert: ScyllaDBRequestsFailing
        expr: >-
          sum by (namespace, cluster) (rate(scylla_transport_cql_errors_total{namespace="$namespace",
          type=~"unavailable|overloaded|server_error|(read|write)_(timeout|failure)"}[5m]))
          / sum by (namespace, cluster) (rate(scylla_transport_requests_served{namespace="$namespace"}[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.cluster }} fails {{ $value | humanizePercentage }} of its requests."
      - alert: ScyllaDBReadsSlow
        expr: >-
          histogram_quantile(0.99, sum by (namespace, cluster, le) (rate(scylla_storage_proxy_coordinator_read_latency_bucket{
          namespace="$namespace", scheduling_group_name=~"statement|sl:.+"}[5m]))) / 1e6 > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One read in a hundred on {{ $labels.cluster }} takes over {{ $value | humanizeDuration }}.
      - alert: ScyllaDBWritesSlow
        expr: >-
          histogram_quantile(0.99, sum by (namespace, cluster, le) (rate(scylla_storage_proxy_coordinator_write_latency_bucket{
          namespace="$namespace", scheduling_group_name=~"statement|sl:.+"}[5m]))) / 1e6 > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One write in a hundred on {{ $labels.cluster }} takes over {{ $value | humanizeDuration }}.
      - alert: ScyllaDBCompactionBehind
        expr: max by (namespace, cluster, pod) (scylla_compaction_manager_pending_compactions{namespace="$namespace"}) > 100
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Member {{ $labels.pod }} has had over 100 compactions waiting for an hour.
      - alert: ScyllaDBDiskErrors
        expr: sum by (namespace, cluster, pod) (increase(scylla_reactor_aio_errors{namespace="$namespace"}[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: The disk of member {{ $labels.pod }} has returned errors.
  - name: scylladb-operator
    rules:
      - alert: ScyllaDBNeedsAttention
        expr: max by (namespace, cluster, reason) (scylla_operator_cluster_condition_reason{namespace="$namespace", condition="Degraded"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }} is Degraded, with the reason {{ $labels.reason }}."
