apiVersion: v2
name: scylla-operator
description: Runs ScyllaDB clusters on Kubernetes
type: application
kubeVersion: ">=1.33.0-0"
version: 0.1.0
appVersion: "0.1.0"
annotations:
  # The default of image.repository.
  scylla-operator.scylladb.com/image-repository: localhost/scylla-operator
