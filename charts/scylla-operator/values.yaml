nameOverride: ""
fullnameOverride: ""

image:
  # A prefix: each binary's name is appended. `make push` prints the value to use.
  repository: localhost/scylla-operator
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
# For the controllers' Pods. A ScyllaCluster has its own, which must cover the sidecar's image.
imagePullSecrets: []

# The whole name of the image that member Pods copy node-sidecar from.
# Empty means <image.repository>/node-sidecar:<image.tag>.
sidecarImage: ""

# 0 stops both controllers. They have no leader election, so any higher number runs one of each.
replicas: 1

# error, warn, info, debug or trace. Numbers work too: up to 2 is info, 3 and 4 debug, more trace.
logLevel: info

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
serviceAccount:
  create: true
  # Empty means the release's full name. Required when `create` is false.
  name: ""
  annotations: {}

# Registers clusters with Scylla Manager and schedules their backups and repairs. It serves /metrics
# on its Pod's port `metrics`.
managerController:
  enabled: true
  managerUrl: http://scylla-manager.scylla-manager.svc/api/v1
  # Marks this installation's entries in a Manager that several share. Empty means the UID of the
  # namespace kube-system. Give the old one to a Kubernetes cluster that replaces another.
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
  serviceAccount:
    create: true
    # Empty means the Deployment's name. Required when `create` is false.
    name: ""
    annotations: {}
