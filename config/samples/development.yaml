# One small member on the default StorageClass, for trying things out.
apiVersion: scylla.scylladb.com/v1
kind: ScyllaCluster
metadata:
  name: development
spec:
  version: 2026.1.3
  agentVersion: 3.10.1
  # Lets ScyllaDB start on any file system and on shared CPUs.
  developerMode: true
  datacenter:
    name: dc
    racks:
      - name: a
        members: 1
        storage:
          capacity: 5Gi
        resources:
          limits: {cpu: 1, memory: 1Gi}
