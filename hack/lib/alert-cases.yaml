# For `promtool test rules`. Each alert has a series that must fire it, and one that must not.
rule_files: [alerts.yaml]
evaluation_interval: 30s
tests:
  - interval: 1m
    input_series:
      - {series: 'scylla_operator_leader{namespace="ops", job="scylla-operator-cluster-controller", pod="a"}', values: 1x800}
      - {series: 'scylla_operator_leader{namespace="ops", job="scylla-operator-cluster-controller", pod="b"}', values: 0x800}
      - {series: 'scylla_operator_leader{namespace="ops", job="scylla-operator-schema-controller"}', values: 1x800}
      - {series: 'scylla_operator_leader{namespace="ops", job="scylla-operator-node-controller"}', values: 1x800}
      - {series: 'scylla_operator_leader{namespace="ops", job="scylla-operator-monitoring-controller"}', values: 1x800}
      - {series: 'scylla_operator_leader{namespace="ops", job="scylla-operator-manager-controller"}', values: 0x800}
      - {series: 'scylla_operator_cluster_condition{cluster="bad", condition="Degraded"}', values: 1x800}
      - {series: 'scylla_operator_cluster_condition{cluster="bad", condition="Progressing"}', values: 1x800}
      - {series: 'scylla_operator_cluster_condition{cluster="good", condition="Available"}', values: 1x800}
      - {series: 'scylla_operator_cluster_condition{cluster="good", condition="Degraded"}', values: 0x800}
      - {series: 'scylla_operator_cluster_condition{cluster="good", condition="Progressing"}', values: 0x800}
      - {series: 'scylla_operator_member_disk_used_percent{cluster="bad"}', values: 86x400 95x400}
      - {series: 'scylla_operator_member_disk_used_percent{cluster="good"}', values: 84x800}
      - {series: 'scylla_operator_certificate_expiry_timestamp_seconds{cluster="bad"}', values: 600000x800}
      - {series: 'scylla_operator_certificate_expiry_timestamp_seconds{cluster="good"}', values: 864000x800}
      - {series: 'scylla_operator_members{cluster="bad", state="Lost"}', values: 1x800}
      - {series: 'scylla_operator_members{cluster="good", state="Ready"}', values: 3x800}
      - {series: 'scylla_operator_task_failing{cluster="bad"}', values: 1x800}
      - {series: 'scylla_operator_task_failing{cluster="good"}', values: 0x800}
      - {series: 'scylla_operator_task_overdue{cluster="bad"}', values: 1x800}
      - {series: 'scylla_operator_task_overdue{cluster="good"}', values: 0x800}
      - {series: 'scylla_operator_verification_failing{cluster="bad"}', values: 1x800}
      - {series: 'scylla_operator_verification_failing{cluster="good"}', values: 0x800}
      - {series: 'scylla_operator_verification_due_timestamp_seconds{cluster="bad"}', values: 0x800}
      - {series: 'scylla_operator_verification_due_timestamp_seconds{cluster="good"}', values: 7200x800}
      - {series: 'scylla_operator_errors_total{job="bad"}', values: 0+1x800}
      - {series: 'scylla_operator_errors_total{job="good"}', values: 7x800}
      - {series: 'scylla_operator_queue{job="bad", state="waiting"}', values: 9x800}
      - {series: 'scylla_operator_queue{job="good", state="running"}', values: 9x800}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 4m
        exp_samples: []
      - expr: count by (alertname, cluster, job) (ALERTS{alertstate="firing"})
        eval_time: 13h
        exp_samples:
          - {value: 1, labels: '{alertname="ScyllaOperatorHasNoLeader", job="scylla-operator-manager-controller"}'}
          - {value: 1, labels: '{alertname="ScyllaOperatorRequestsFailing", job="bad"}'}
          - {value: 1, labels: '{alertname="ScyllaOperatorBehind", job="bad"}'}
          - {value: 1, labels: '{alertname="ScyllaClusterDegraded", cluster="bad"}'}
          - {value: 1, labels: '{alertname="ScyllaClusterStillProgressing", cluster="bad"}'}
          - {value: 1, labels: '{alertname="ScyllaMembersDown", cluster="bad"}'}
          - {value: 1, labels: '{alertname="ScyllaTaskFailing", cluster="bad"}'}
          - {value: 1, labels: '{alertname="ScyllaTaskOverdue", cluster="bad"}'}
          - {value: 1, labels: '{alertname="ScyllaBackupNotRestorable", cluster="bad"}'}
          - {value: 1, labels: '{alertname="ScyllaVerificationOverdue", cluster="bad"}'}
          - {value: 1, labels: '{alertname="ScyllaDiskFilling", cluster="bad"}'}
          - {value: 1, labels: '{alertname="ScyllaDiskAlmostFull", cluster="bad"}'}
          - {value: 1, labels: '{alertname="ScyllaCertificateExpiring", cluster="bad"}'}
  # The outage is first scraped after 30 seconds, and its reason changes on the way.
  - interval: 30s
    input_series:
      - {series: 'scylla_operator_cluster_condition{namespace="shop", cluster="bad", condition="Serving"}', values: 1 0x9}
      - {series: 'scylla_operator_cluster_condition_reason{namespace="shop", cluster="bad", condition="Serving", reason="NoQuorum"}', values: _ 1 1 stale}
      - {series: 'scylla_operator_cluster_condition_reason{namespace="shop", cluster="bad", condition="Serving", reason="NoMemberUp"}', values: _ _ _ 1x7}
      - {series: 'scylla_operator_cluster_condition{namespace="shop", cluster="good", condition="Serving"}', values: 1x10}
      - {series: 'scylla_operator_cluster_condition{namespace="shop", cluster="stopped", condition="Serving"}', values: 0x10}
      - {series: 'scylla_operator_cluster_condition_reason{namespace="shop", cluster="stopped", condition="Serving", reason="Stopped"}', values: 1x10}
    alert_rule_test:
      - alertname: ScyllaClusterNotServing
        eval_time: 90s
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, cluster: bad}
            exp_annotations:
              summary: shop/bad can't serve reads and writes at quorum.
              description: "The reason is NoMemberUp. Run: kubectl scylla status bad --namespace shop"
              runbook_url: https://wiki.example.com/alerts#scyllaclusternotserving
