# A cluster, a keyspace, a role that may use only that keyspace, and a Pod that logs in with it over TLS.
# All of it passes Pod Security `restricted`.
apiVersion: scylla.scylladb.com/v1
kind: ScyllaCluster
metadata:
  name: db
spec:
  version: 2026.1.3
  agentVersion: 3.12.0
  developerMode: true
  datacenter:
    name: dc
    racks:
      - name: a
        members: 3
        storage: {capacity: 10Gi}
        resources:
          limits: {cpu: 1, memory: 1Gi}
---
apiVersion: scylla.scylladb.com/v1alpha1
kind: ScyllaKeyspace
metadata:
  name: shop
spec:
  cluster: db
  replication: {dc: 3}
---
apiVersion: scylla.scylladb.com/v1alpha1
kind: ScyllaRole
metadata:
  name: shop
spec:
  cluster: db
  grants:
    - keyspace: shop
      permissions: [Create, Select, Modify]
---
apiVersion: v1
kind: Pod
metadata:
  name: shop
spec:
  restartPolicy: OnFailure
  securityContext:
    runAsNonRoot: true
    runAsUser: 999
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: shop
      image: docker.io/scylladb/scylla:2026.1.3
      env:
        - {name: HOME, value: /tmp}
      command:
        - bash
        - -c
        - >-
          cd /binding && SSL_CERTFILE=ca.crt cqlsh --ssl -u "`<username`" -p "`<password`" "`<host`" "`<port`"
          -e 'DESCRIBE KEYSPACE shop'
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: binding, mountPath: /binding}
  volumes:
    - name: binding
      secret: {secretName: shop}
