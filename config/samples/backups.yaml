# A nightly backup and a weekly repair. They need Scylla Manager, which charts/scylla-manager installs.
# Set the bucket to your own. The agents must be able to write to it.
apiVersion: scylla.scylladb.com/v1
kind: ScyllaCluster
metadata:
  name: backed-up
spec:
  version: 2026.1.3
  agentVersion: 3.10.1
  developerMode: true
  backups:
    - name: nightly
      cron: "0 2 * * *"
      location: ["s3:my-backups"]
      retention: 7
  repairs:
    - name: weekly
      cron: "0 4 * * SUN"
  datacenter:
    name: dc
    racks:
      - name: a
        members: 3
        storage:
          capacity: 5Gi
        resources:
          limits: {cpu: 1, memory: 1Gi}
