# For `promtool test rules`. Each alert has a series that must fire it, and one that must not.
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'scylla_operator_leader{namespace="ops", job="scylla-operator-cluster-controller", pod="a"}', values: 1x800}
      - {series: 'scylla_operator_leader{namespace="ops", job="scylla-operator-cluster-controller", pod="b"}', values: 0x800}
      - {series: 'scylla_operator_leader{namespace="ops", job="scylla-operator-manager-controller"}', values: 0x800}
      - {series: 'scylla_operator_cluster_condition{cluster="bad", condition="Degraded"}', values: 1x800}
      - {series: 'scylla_operator_cluster_condition{cluster="bad", condition="Progressing"}', values: 1x800}
      - {series: 'scylla_operator_cluster_condition{cluster="good", condition="Available"}', values: 1x800}
      - {series: 'scylla_operator_cluster_condition{cluster="good", condition="Degraded"}', values: 0x800}
      - {series: 'scylla_operator_cluster_condition{cluster="good", condition="Progressing"}', values: 0x800}
      - {series: 'scylla_operator_members{cluster="bad", state="Lost"}', values: 1x800}
      - {series: 'scylla_operator_members{cluster="good", state="Ready"}', values: 3x800}
      - {series: 'scylla_operator_task_failing{cluster="bad"}', values: 1x800}
      - {series: 'scylla_operator_task_failing{cluster="good"}', values: 0x800}
      - {series: 'scylla_operator_task_overdue{cluster="bad"}', values: 1x800}
      - {series: 'scylla_operator_task_overdue{cluster="good"}', values: 0x800}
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
