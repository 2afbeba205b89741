{{/* What each controller may do where ScyllaClusters are. */}}

{{- define "operator.rules.cluster-controller" -}}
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
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
- apiGroups: [""]
  resources: [persistentvolumeclaims]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [""]
  resources: [events]
  verbs: [list, watch, create]
{{- if not .Values.watchNamespaces }}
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
{{ include "operator.rules.config" . }}
{{- end }}
{{- end }}

{{- define "operator.rules.config" -}}
- apiGroups: [scylla.scylladb.com]
  resources: [scyllaoperatorconfigs]
  resourceNames: [cluster]
  verbs: [get]
{{- end }}

{{- define "operator.rules.manager-controller" -}}
# It makes the scratch clusters that backups are verified in, and the restores of those and of spec.bootstrap.
- apiGroups: [scylla.scylladb.com]
  resources: [scyllaclusters, scyllarestores]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [scylla.scylladb.com]
  resources: [scyllabackups]
  verbs: [get, list, watch, patch]
- apiGroups: [scylla.scylladb.com]
  resources: [scylladbmanagertasks]
  verbs: [list, watch]
- apiGroups: [scylla.scylladb.com]
  resources: [scyllaclusters/status, scyllabackups/status, scyllarestores/status, scylladbmanagertasks/status]
  verbs: [patch]
# Needed to set owner references that block a deletion.
- apiGroups: [scylla.scylladb.com]
  resources: [scyllaclusters/finalizers]
  verbs: [update]
# The agents' token, and the logins.
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch]
# The CAs' bundles.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get]
# To tell whether a new cluster's volumes have had their rows.
- apiGroups: [""]
  resources: [persistentvolumeclaims]
  verbs: [list]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
{{- if not .Values.watchNamespaces }}
# Its UID is the default installation ID.
- apiGroups: [""]
  resources: [namespaces]
  resourceNames: [kube-system]
  verbs: [get]
{{- end }}
{{- end }}

{{- define "operator.rules.schema-controller" -}}
- apiGroups: [scylla.scylladb.com]
  resources: [scyllaclusters]
  verbs: [get, list, watch]
- apiGroups: [scylla.scylladb.com]
  resources: [scyllaroles, scyllakeyspaces]
  verbs: [get, list, watch, patch]
- apiGroups: [scylla.scylladb.com]
  resources: [scyllaclusters/status, scyllaroles/status, scyllakeyspaces/status]
  verbs: [patch]
# Needed to set owner references that block a deletion.
- apiGroups: [scylla.scylladb.com]
  resources: [scyllaclusters/finalizers, scyllaroles/finalizers]
  verbs: [update]
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch, create, patch, delete]
# The CAs' bundles.
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
{{- end }}

{{- define "operator.rules.node-controller" -}}
- apiGroups: [scylla.scylladb.com]
  resources: [nodeconfigs]
  verbs: [get, list, watch]
- apiGroups: [scylla.scylladb.com]
  resources: [nodeconfigs/status]
  verbs: [patch]
# Needed to set owner references that block a deletion.
- apiGroups: [scylla.scylladb.com]
  resources: [nodeconfigs/finalizers]
  verbs: [update]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
{{ include "operator.rules.config" . }}
{{- end }}

{{- define "operator.rules.monitoring-controller" -}}
- apiGroups: [scylla.scylladb.com]
  resources: [scylladbmonitorings]
  verbs: [get, list, watch]
- apiGroups: [scylla.scylladb.com]
  resources: [scylladbmonitorings/status]
  verbs: [patch]
# Needed to set owner references that block a deletion.
- apiGroups: [scylla.scylladb.com]
  resources: [scylladbmonitorings/finalizers]
  verbs: [update]
{{- range $group, $resources := dict
  "" (list "configmaps" "secrets" "serviceaccounts" "services")
  "apps" (list "deployments")
  "monitoring.coreos.com" (list "prometheuses" "prometheusrules" "servicemonitors")
  "networking.k8s.io" (list "ingresses")
  "rbac.authorization.k8s.io" (list "roles" "rolebindings")
}}
- apiGroups: [{{ quote $group }}]
  resources: {{ toJson $resources }}
  verbs: [get, list, watch, create, patch, delete]
{{- end }}
# A managed Prometheus needs these, and only who has a right may grant it.
- apiGroups: [""]
  resources: [endpoints, pods]
  verbs: [get, list, watch]
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
{{- if not .Values.watchNamespaces }}
{{ include "operator.rules.config" . }}
{{- end }}
{{- end }}
