# Flux reads a ScyllaCluster's Ready, Reconciling and Stalled by itself, so it only has to be told to wait.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: db
  namespace: flux-system
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./db
  interval: 10m
  prune: true
  healthChecks:
    - {apiVersion: scylla.scylladb.com/v1, kind: ScyllaCluster, namespace: shop, name: db}
  # Members restart one at a time, and a new one streams its share of the data.
  timeout: 2h
