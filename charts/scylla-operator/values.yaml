nameOverride: ""
fullnameOverride: ""

image:
  # A prefix: each binary's name is appended. `make push` prints the value to use.
  repository: localhost/scylla-operator
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
# For the controller's Pod. A ScyllaCluster has its own, which must cover the sidecar's image.
imagePullSecrets: []

# The whole name of the image that member Pods copy node-sidecar from.
# Empty means <image.repository>/node-sidecar:<image.tag>.
sidecarImage: ""

# 0 stops the controller. It has no leader election, so any higher number runs one.
replicas: 1

# error, warn, info, debug or trace. Numbers work too: up to 2 is info, 3 and 4 debug, more trace.
logLevel: info
additionalArgs: []

resources:
  requests:
    cpu: 50m
    memory: 20Mi
nodeSelector: {}
tolerations: []
affinity: {}
podAnnotations: {}
# Laid over the Pod's own security context, which meets the restricted Pod Security Standard.
securityContext: {}

serviceAccount:
  create: true
  # Empty means the release's full name. Required when `create` is false.
  name: ""
  annotations: {}
