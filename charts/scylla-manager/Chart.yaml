apiVersion: v2
name: scylla-manager
description: The Scylla Manager server, and the ScyllaDB cluster that it keeps its records in
type: application
version: 0.1.0
appVersion: "3.12.0"
# charts/scylla is a link to the chart next door, so there is nothing to fetch.
dependencies:
  - name: scylla
    version: ">=0.1.0"
