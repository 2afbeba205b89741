# A nightly backup that is verified each week, and a weekly repair. They need Scylla Manager, which charts/scylla-manager installs.
# Set the bucket to your own, and put AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY into the Secret bucket-keys.
apiVersion: scylla.scylladb.com/v1
kind: ScyllaCluster
metadata:
  name: backed-up
spec:
  version: 2026.1.3
  agentVersion: 3.10.1
  developerMode: true
  backupStorage: {provider: S3, bucket: my-backups, region: us-east-1, credentialsSecret: bucket-keys}
  backups:
    - name: nightly
      cron: "0 2 * * *"
      retention: 7
      verify: {cron: "0 6 * * SAT"}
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
