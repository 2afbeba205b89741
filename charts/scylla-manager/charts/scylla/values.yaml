# The cluster is named fullnameOverride, if set. Else it has the release's name, with "-scylla" (or
# "-<nameOverride>") appended unless the release's name contains that word.
nameOverride: ""
fullnameOverride: ""
# On the ScyllaCluster.
annotations: {}

scyllaImage:
  repository: scylladb/scylla
  tag: 2026.2.4
agentImage:
  repository: scylladb/scylla-manager-agent
  tag: 3.12.0

# The members run as <cluster>-member. The operator makes that account and keeps what others add to
# it, so the chart only adds annotations, such as a cloud role. Use `kubectl annotate` to remove the
# last one, or under Helm 3 to change any after the install.
serviceAccount:
  create: true
  annotations: {}

datacenter: us-east-1
# Becomes spec.datacenter.racks. See `kubectl explain scyllacluster.spec.datacenter.racks`.
racks:
  - name: us-east-1a
    members: 3
    storage:
      capacity: 120Gi
      storageClassName: scylladb-local-xfs
    resources:
      requests: {cpu: 1, memory: 4Gi}
      limits: {cpu: 1, memory: 4Gi}

# When enabled, the other keys become spec.alternator.
alternator:
  enabled: false
  insecureEnableHTTP: true
  writeIsolation: always

# Becomes spec.network.hostNetworking.
hostNetworking: false

# Each of these becomes the spec's field of the same name, unless it is empty or false.
automaticOrphanedNodeCleanup: false
backupStorage: {}
backups: []
bootstrap: {}
cpuset: false
deletionProtection: false
developerMode: false
dnsDomains: []
enableParallelNodeOperations: false
exposeOptions: {}
externalSeeds: []
forceRedeploymentReason: ""
imagePullSecrets: []
managerCredentialsSecret: ""
network: {}
paused: false
podDisruptionBudget: {}
podMetadata: {}
readinessGates: []
repairs: []
scyllaArgs: ""
security: {}
stopped: false
sysctls: []
# So do these, unless they are null.
minReadySeconds: null
minTerminationGracePeriodSeconds: null
orphanedNodeGracePeriodSeconds: null

# Has the Prometheus operator scrape each member and its agent.
serviceMonitor:
  create: false
  labels: {}

# Lets only the cluster's own members, the operator, Manager and these NetworkPolicy peers reach members.
networkPolicy:
  create: false
  operatorNamespace: scylla-operator
  managerNamespace: scylla-manager
  # For CQL and Alternator. The default is every Pod of the cluster's namespace.
  clientsFrom:
    - podSelector: {}
  # The nodes of other datacenters.
  nodesFrom: []
  metricsFrom: []
