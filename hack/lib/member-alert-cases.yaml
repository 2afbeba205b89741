# Each alert of a ScyllaDBMonitoring fires for the cluster `bad`, and none for `good`.
rule_files: [member-alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{namespace="shop", cluster="bad", endpoint="prometheus", dc="dc"}', values: 0x70}
      - {series: 'up{namespace="shop", cluster="good", endpoint="prometheus", dc="dc"}', values: 1x70}
      - {series: 'scylla_transport_requests_served{namespace="shop", cluster="bad"}', values: 0+1000x70}
      - {series: 'scylla_transport_requests_served{namespace="shop", cluster="good"}', values: 0+1000x70}
      - {series: 'scylla_transport_cql_errors_total{namespace="shop", cluster="bad", type="read_timeout"}', values: 0+20x70}
      - {series: 'scylla_transport_cql_errors_total{namespace="shop", cluster="good", type="read_timeout"}', values: 0+2x70}
      - {series: 'scylla_transport_cql_errors_total{namespace="shop", cluster="good", type="syntax_error"}', values: 0+500x70}
      - {series: 'scylla_storage_proxy_coordinator_read_latency_bucket{namespace="shop", cluster="bad", scheduling_group_name="sl:default", le="50000"}', values: 0+90x70}
      - {series: 'scylla_storage_proxy_coordinator_read_latency_bucket{namespace="shop", cluster="good", scheduling_group_name="sl:default", le="50000"}', values: 0+100x70}
      - {series: 'scylla_storage_proxy_coordinator_read_latency_bucket{namespace="shop", cluster="bad", scheduling_group_name="sl:default", le="500000"}', values: 0+100x70}
      - {series: 'scylla_storage_proxy_coordinator_read_latency_bucket{namespace="shop", cluster="good", scheduling_group_name="sl:default", le="500000"}', values: 0+100x70}
      - {series: 'scylla_storage_proxy_coordinator_read_latency_bucket{namespace="shop", cluster="bad", scheduling_group_name="sl:default", le="+Inf"}', values: 0+100x70}
      - {series: 'scylla_storage_proxy_coordinator_read_latency_bucket{namespace="shop", cluster="good", scheduling_group_name="sl:default", le="+Inf"}', values: 0+100x70}
      - {series: 'scylla_storage_proxy_coordinator_write_latency_bucket{namespace="shop", cluster="bad", scheduling_group_name="sl:default", le="50000"}', values: 0+90x70}
      - {series: 'scylla_storage_proxy_coordinator_write_latency_bucket{namespace="shop", cluster="good", scheduling_group_name="sl:default", le="50000"}', values: 0+100x70}
      - {series: 'scylla_storage_proxy_coordinator_write_latency_bucket{namespace="shop", cluster="bad", scheduling_group_name="sl:default", le="500000"}', values: 0+100x70}
      - {series: 'scylla_storage_proxy_coordinator_write_latency_bucket{namespace="shop", cluster="good", scheduling_group_name="sl:default", le="500000"}', values: 0+100x70}
      - {series: 'scylla_storage_proxy_coordinator_write_latency_bucket{namespace="shop", cluster="bad", scheduling_group_name="sl:default", le="+Inf"}', values: 0+100x70}
      - {series: 'scylla_storage_proxy_coordinator_write_latency_bucket{namespace="shop", cluster="good", scheduling_group_name="sl:default", le="+Inf"}', values: 0+100x70}
      - {series: 'scylla_compaction_manager_pending_compactions{namespace="shop", cluster="bad"}', values: 150x70}
      - {series: 'scylla_compaction_manager_pending_compactions{namespace="shop", cluster="good"}', values: 150x30 5x40}
      - {series: 'scylla_reactor_aio_errors{namespace="shop", cluster="bad"}', values: 0x60 1x10}
      - {series: 'scylla_reactor_aio_errors{namespace="shop", cluster="good"}', values: 3x70}
      - {series: 'scylla_operator_cluster_condition_reason{namespace="shop", cluster="bad", condition="Degraded", reason="DiskFilling"}', values: 1x70}
    promql_expr_test:
      - expr: count by (alertname, cluster) (ALERTS{alertstate="firing"})
        eval_time: 65m
        exp_samples:
          - {value: 1, labels: '{alertname="ScyllaDBMemberDown", cluster="bad"}'}
          - {value: 1, labels: '{alertname="ScyllaDBRequestsFailing", cluster="bad"}'}
          - {value: 1, labels: '{alertname="ScyllaDBReadsSlow", cluster="bad"}'}
          - {value: 1, labels: '{alertname="ScyllaDBWritesSlow", cluster="bad"}'}
          - {value: 1, labels: '{alertname="ScyllaDBCompactionBehind", cluster="bad"}'}
          - {value: 1, labels: '{alertname="ScyllaDBDiskErrors", cluster="bad"}'}
          - {value: 1, labels: '{alertname="ScyllaDBNeedsAttention", cluster="bad"}'}
