# Grows the cluster of three-zones.yaml so that its disks stay about 70% full. See docs/scaling.md.
# It needs spec.membersPerRack, and an adapter that serves the metric from Prometheus.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: three-zones
spec:
  scaleTargetRef:
    apiVersion: scylla.scylladb.com/v1
    kind: ScyllaCluster
    name: three-zones
  # These count the members of one rack.
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: External
      external:
        metric:
          name: scylla_operator_member_disk_used_percent
          selector:
            matchLabels:
              cluster: three-zones
        # The members' values are added up, so this is 70% for each of the three racks.
        target:
          type: AverageValue
          averageValue: "210"
  behavior:
    scaleUp:
      # A compaction takes disk for a while, and a join takes time to free any.
      stabilizationWindowSeconds: 900
      policies:
        - type: Pods
          value: 1
          periodSeconds: 1800
    scaleDown:
      selectPolicy: Disabled
