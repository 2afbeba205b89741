apiVersion: v2
name: scylla-manager
description: The Scylla Manager server, and the ScyllaDB cluster that it keeps its records in
type: application
kubeVersion: ">=1.33.0-0"
version: 0.1.0
appVersion: "3.12.0"
# `make generate` copies the chart next door into charts/scylla, since Flux follows no link.
dependencies:
  - name: scylla
    version: ">=0.1.0"
