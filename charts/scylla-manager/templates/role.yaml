apiVersion: scylla.scylladb.com/v1alpha1
kind: ScyllaRole
metadata:
  name: {{ printf "%s-store-login" (include "manager.name" .) | quote }}
  {{- include "manager.metadata" . | nindent 2 }}
spec:
  cluster: {{ include "scylla.clusterName" .Subcharts.scylla | quote }}
  # Manager makes its keyspace itself.
  grants:
    - {keyspace: "*", permissions: [All]}
