nameOverride: ""
fullnameOverride: ""

image:
  # A prefix: each binary's name is appended. `make push` prints the value to use. Empty means the one
  # in Chart.yaml, and so does the Go operator's `scylladb`, whose version tags are ignored with it.
  repository: ""
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
# For the controllers' Pods. A ScyllaCluster has its own, which must cover the sidecar's image.
imagePullSecrets: []

# The whole name of the image that member Pods copy node-sidecar from.
# Empty means <image.repository>/node-sidecar:<image.tag>.
sidecarImage: ""

# Of each controller. One leads and the others stand by. 0 stops them.
replicas: 2

# The only namespaces to watch, which must exist. The controllers then get Roles there, and no
# cluster-wide right. Empty means all.
watchNamespaces: []

# The DNS domain of this Kubernetes cluster, for the names in serving certificates. Empty means the
# ScyllaOperatorConfig's, or else cluster.local.
clusterDomain: ""

crd:
  # False leaves the CRDs to someone else, such as another release.
  install: true

# error, warn, info, debug or trace. Numbers work too: up to 2 is info, 3 and 4 debug, more trace.
logLevel: info
# text or json.
logFormat: text

nodeSelector: {}
tolerations: []
affinity: {}
podAnnotations: {}
# Laid over the Pods' own security context, which meets the restricted Pod Security Standard.
securityContext: {}

# These three are cluster-controller's alone.
additionalArgs: []
resources:
  requests:
    cpu: 50m
    memory: 20Mi
  limits:
    memory: 1Gi
serviceAccount:
  create: true
  # Empty means the Deployment's name. Required when `create` is false.
  name: ""
  annotations: {}

# Registers clusters with Scylla Manager and schedules their backups and repairs.
managerController:
  enabled: true
  managerUrl: http://scylla-manager.scylla-manager.svc/api/v1
  # For an https:// managerUrl: a ConfigMap in the release's namespace whose key ca.crt has the CAs to trust.
  managerCaConfigMap: ""
  # Marks this installation's entries in a Manager that several share. Empty means the UID of the
  # namespace kube-system, or with watchNamespaces that of the release's. Give the old one whenever
  # that would change.
  installationId: ""
  # How often Manager is read, to see the results of runs and edits made with sctool.
  resyncSeconds: 60
  # The deadline of one write. Manager checks a task against every node, so large clusters take long.
  timeoutSeconds: 120
  additionalArgs: []
  resources:
    requests:
      cpu: 10m
      memory: 20Mi
    limits:
      memory: 512Mi
  serviceAccount:
    create: true
    # Empty means the Deployment's name. Required when `create` is false.
    name: ""
    annotations: {}

# Keeps each cluster's superuser, ScyllaRoles and ScyllaKeyspaces in step with ScyllaDB.
schemaController:
  # How often ScyllaDB is read, to see edits made with CQL.
  resyncSeconds: 300
  additionalArgs: []
  resources:
    requests:
      cpu: 10m
      memory: 20Mi
    limits:
      memory: 512Mi
  serviceAccount:
    create: true
    # Empty means the Deployment's name. Required when `create` is false.
    name: ""
    annotations: {}

# Prepares Nodes as NodeConfigs ask, through privileged Pods in the namespace scylla-operator-node-tuning.
# It is left out with watchNamespaces.
nodeController:
  enabled: true
  additionalArgs: []
  resources:
    requests:
      cpu: 10m
      memory: 20Mi
    limits:
      memory: 512Mi
  serviceAccount:
    create: true
    # Empty means the Deployment's name. Required when `create` is false.
    name: ""
    annotations: {}

# Keeps the monitors, alerts, Prometheus and Grafana of each ScyllaDBMonitoring.
monitoringController:
  enabled: true
  additionalArgs: []
  resources:
    requests:
      cpu: 10m
      memory: 20Mi
    limits:
      memory: 512Mi
  serviceAccount:
    create: true
    # Empty means the Deployment's name. Required when `create` is false.
    name: ""
    annotations: {}

# Has the Prometheus operator scrape the controllers.
serviceMonitor:
  create: false
  labels: {}
# The alerts in monitoring/alerts.yaml, and one for a controller without a leader.
prometheusRule:
  create: false
  # Where your people find the page docs/alerts.md. Each alert links to its section.
  runbookUrl: docs/alerts.md
  labels: {}
# monitoring/dashboard.json, in a ConfigMap for Grafana's sidecar to find by these labels.
grafanaDashboard:
  create: false
  labels:
    grafana_dashboard: "1"

# Lets in only requests for metrics, and lets out only those to DNS, the API server, members and Manager.
networkPolicy:
  create: false
  # NetworkPolicy peers. Empty means anyone.
  metricsFrom: []
  apiServerPorts: [443, 6443]
  # More egress rules, as for members on the host's network, or a Manager outside of Kubernetes.
  extraEgress: []
