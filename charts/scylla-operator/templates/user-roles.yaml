{{- if not .Values.watchNamespaces }}
# Whoever may view or edit a namespace may do the same to its ScyllaClusters, and all that belongs to those.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ printf "%s-view-clusters" (include "operator.fullname" .) | quote }}
  labels:
    {{- include "operator.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [scylla.scylladb.com]
    resources: [scyllaclusters, scyllaclusters/scale, scyllaclusters/status, scyllakeyspaces, scyllaroles, scyllabackups, scyllarestores, scylladbmanagertasks, scylladbmonitorings]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ printf "%s-edit-clusters" (include "operator.fullname" .) | quote }}
  labels:
    {{- include "operator.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [scylla.scylladb.com]
    resources: [scyllaclusters, scyllaclusters/scale, scyllakeyspaces, scyllaroles, scyllabackups, scyllarestores, scylladbmanagertasks, scylladbmonitorings]
    verbs: [create, update, patch, delete, deletecollection]
{{- end }}
