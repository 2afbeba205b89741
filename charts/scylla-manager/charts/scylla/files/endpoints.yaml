# How members are scraped. The labels are those that ScyllaDB's own dashboards select by.
jobLabel: scylla/cluster
endpoints:
  - port: prometheus
    relabelings:
      - &instance {sourceLabels: [__address__], regex: '(.+):\d+', targetLabel: instance}
      - &cluster {sourceLabels: [__meta_kubernetes_pod_label_scylla_cluster], targetLabel: cluster}
      - &dc {sourceLabels: [__meta_kubernetes_pod_label_scylla_datacenter], targetLabel: dc}
      - &rack {sourceLabels: [__meta_kubernetes_pod_label_scylla_rack], targetLabel: rack}
      # So that a member behind two of the selected Services is one target.
      - &service {sourceLabels: [__meta_kubernetes_pod_name], targetLabel: service}
    metricRelabelings:
      - {sourceLabels: [version], regex: '(\d+\.\d+(\.\d+)?).*', targetLabel: svr}
      - {sourceLabels: [version], regex: .+, targetLabel: CPU, replacement: cpu}
      - {sourceLabels: [version], regex: .+, targetLabel: CQL, replacement: cql}
      - {sourceLabels: [version], regex: .+, targetLabel: OS, replacement: os}
      - {sourceLabels: [version], regex: .+, targetLabel: IO, replacement: io}
      - {sourceLabels: [version], regex: .+, targetLabel: Errors, replacement: errors}
      - {action: labeldrop, regex: help|exported_instance}
  - port: node-exporter
    relabelings: [*instance, *cluster, *dc, *rack, *service, {targetLabel: job, replacement: node_exporter}]
  - port: agent-prometheus
    relabelings: [*instance, *cluster, *dc, *rack, *service, {targetLabel: job, replacement: manager_agent}]
