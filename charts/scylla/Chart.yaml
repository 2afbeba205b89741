apiVersion: v2
name: scylla
description: One ScyllaDB cluster, run by scylla-operator
type: application
version: 0.1.0
