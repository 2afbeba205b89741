apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "operator.controllerName" . | quote }}
  labels:
    {{- include "operator.labels" . | nindent 4 }}
rules:
  - apiGroups: [scylla.scylladb.com]
    resources: [scyllaclusters]
    verbs: [get, list, watch]
  - apiGroups: [scylla.scylladb.com]
    resources: [scyllaclusters/status]
    verbs: [patch]
  # Needed to set owner references that block a cluster's deletion.
  - apiGroups: [scylla.scylladb.com]
    resources: [scyllaclusters/finalizers]
    verbs: [update]
  # `delete` is needed to adopt an object too: where OwnerReferencesPermissionEnforcement is on, only
  # those who may delete one may change its owner.
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [services, configmaps, secrets, serviceaccounts]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, delete]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, watch, patch, delete]
  # To tell when a local volume's machine is gone, and to remove the volume once it is released.
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  # To tell whether volumes can grow.
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "operator.controllerName" . | quote }}
  labels:
    {{- include "operator.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "operator.controllerName" . | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "operator.serviceAccountName" . | quote }}
    namespace: {{ .Release.Namespace | quote }}
