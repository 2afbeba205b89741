# The server's objects are named by the first of these that is set, else scylla-manager. The release's
# name plays no part, so that the operator's default URL finds a Manager in the namespace scylla-manager.
fullnameOverride: ""
nameOverride: ""

image:
  # A prefix: /scylla-manager is appended.
  repository: scylladb
  # Empty means the chart's appVersion. The operator needs 3.3.1 or later.
  tag: ""
  pullPolicy: IfNotPresent
# For the server's Pod. The store has its own, under `scylla`.
imagePullSecrets: []

# error, warn, info or debug.
logLevel: info

resources:
  requests:
    cpu: 10m
    memory: 20Mi
nodeSelector: {}
tolerations: []
affinity: {}
podAnnotations: {}
# The Pod's.
securityContext: {}

serviceAccount:
  create: true
  # Empty means the server's name, or the namespace's default account when `create` is false.
  name: ""
  annotations: {}

# Has the Prometheus operator scrape the server.
serviceMonitor:
  create: false
  labels: {}

# Manager's API asks for no password. This lets only manager-controller reach it.
networkPolicy:
  create: true
  operatorNamespace: scylla-operator
  # More NetworkPolicy peers that may use the API.
  apiFrom: []
  # Those that may read its metrics.
  metricsFrom:
    - namespaceSelector: {}

# False reaches the store in plain text, as one whose scylla.yaml turns TLS off needs.
storeTls: true

# The store. It takes every value of the chart `scylla`.
scylla:
  annotations:
    # Manager can't look after the cluster that it needs in order to start.
    scylla-operator.scylladb.com/disable-global-scylladb-manager-integration: "true"
    # Manager is the only client, and logs in again by itself.
    scylla-operator.scylladb.com/allow-disconnecting-clients: "true"
  security:
    authentication: Password
  developerMode: true
  datacenter: manager-dc
  racks:
    - name: manager-rack
      members: 1
      storage:
        capacity: 5Gi
        storageClassName: scylladb-local-xfs
      resources:
        requests: {cpu: 1, memory: 200Mi}
        limits: {cpu: 1, memory: 200Mi}
