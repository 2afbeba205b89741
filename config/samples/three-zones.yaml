# A rack in each of three zones, with at most one member on a Node.
# Set the zones and the StorageClass (local disks with XFS) to your own.
apiVersion: scylla.scylladb.com/v1
kind: ScyllaCluster
metadata:
  name: three-zones
spec:
  version: 2026.1.3
  agentVersion: 3.10.1
  datacenter:
    name: dc
    racks:
      - name: a
        members: 1
        storage: &storage
          capacity: 500Gi
          storageClassName: local-xfs
        resources: &resources
          limits: {cpu: 4, memory: 32Gi}
        placement:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
                - matchExpressions:
                    - {key: topology.kubernetes.io/zone, operator: In, values: [zone-1]}
          podAntiAffinity: &apart
            requiredDuringSchedulingIgnoredDuringExecution:
              - topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {scylla/cluster: three-zones}
      - name: b
        members: 1
        storage: *storage
        resources: *resources
        placement:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
                - matchExpressions:
                    - {key: topology.kubernetes.io/zone, operator: In, values: [zone-2]}
          podAntiAffinity: *apart
      - name: c
        members: 1
        storage: *storage
        resources: *resources
        placement:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
                - matchExpressions:
                    - {key: topology.kubernetes.io/zone, operator: In, values: [zone-3]}
          podAntiAffinity: *apart
