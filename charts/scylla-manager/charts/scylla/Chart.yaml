apiVersion: v2
name: scylla
description: One ScyllaDB cluster, run by scylla-operator
type: application
kubeVersion: ">=1.33.0-0"
version: 0.1.0
