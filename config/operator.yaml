# Generated from charts/scylla-operator by `make generate`. Apply config/crd first.
apiVersion: v1
kind: Namespace
metadata:
  name: scylla-operator
---
apiVersion: v1
kind: Namespace
metadata:
  name: scylla-operator-node-tuning
  labels:
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/warn: privileged
  annotations:
    # The daemons bring arrays back after a reboot, so they outlast the release, as the clusters do.
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels:
    app.kubernetes.io/component: cluster-controller
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-cluster-controller
  namespace: scylla-operator
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: "scylla-operator"
      app.kubernetes.io/instance: "scylla-operator"
      app.kubernetes.io/component: cluster-controller
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels:
    app.kubernetes.io/component: manager-controller
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-manager-controller
  namespace: scylla-operator
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: "scylla-operator"
      app.kubernetes.io/instance: "scylla-operator"
      app.kubernetes.io/component: manager-controller
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels:
    app.kubernetes.io/component: monitoring-controller
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-monitoring-controller
  namespace: scylla-operator
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: "scylla-operator"
      app.kubernetes.io/instance: "scylla-operator"
      app.kubernetes.io/component: monitoring-controller
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels:
    app.kubernetes.io/component: node-controller
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-node-controller
  namespace: scylla-operator
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: "scylla-operator"
      app.kubernetes.io/instance: "scylla-operator"
      app.kubernetes.io/component: node-controller
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels:
    app.kubernetes.io/component: schema-controller
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-schema-controller
  namespace: scylla-operator
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: "scylla-operator"
      app.kubernetes.io/instance: "scylla-operator"
      app.kubernetes.io/component: schema-controller
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/component: cluster-controller
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-cluster-controller
  namespace: scylla-operator
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/component: manager-controller
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-manager-controller
  namespace: scylla-operator
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/component: monitoring-controller
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-monitoring-controller
  namespace: scylla-operator
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/component: node-controller
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-node-controller
  namespace: scylla-operator
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: node-daemon
  namespace: scylla-operator-node-tuning
  labels:
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  annotations:
    helm.sh/resource-policy: keep
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/component: schema-controller
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-schema-controller
  namespace: scylla-operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-cluster-controller
rules:
- apiGroups:
  - scylla.scylladb.com
  resources:
  - scyllaclusters
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - scylla.scylladb.com
  resources:
  - scyllaclusters/status
  verbs:
  - patch
- apiGroups:
  - scylla.scylladb.com
  resources:
  - scyllaclusters/finalizers
  verbs:
  - update
- apiGroups:
  - apps
  resources:
  - statefulsets
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - ""
  resources:
  - services
  - configmaps
  - secrets
  - serviceaccounts
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - roles
  - rolebindings
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - networking.k8s.io
  resources:
  - ingresses
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - policy
  resources:
  - poddisruptionbudgets
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - ""
  resources:
  - pods/eviction
  verbs:
  - create
- apiGroups:
  - ""
  resources:
  - persistentvolumeclaims
  verbs:
  - get
  - list
  - watch
  - patch
  - delete
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - list
  - watch
  - create
- apiGroups:
  - ""
  resources:
  - persistentvolumes
  verbs:
  - get
  - list
  - watch
  - patch
  - delete
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - list
- apiGroups:
  - storage.k8s.io
  resources:
  - storageclasses
  verbs:
  - get
- apiGroups:
  - scylla.scylladb.com
  resourceNames:
  - cluster
  resources:
  - scyllaoperatorconfigs
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-manager-controller
rules:
- apiGroups:
  - scylla.scylladb.com
  resources:
  - scyllaclusters
  - scyllarestores
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - scylla.scylladb.com
  resources:
  - scyllabackups
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - scylla.scylladb.com
  resources:
  - scylladbmanagertasks
  verbs:
  - list
  - watch
- apiGroups:
  - scylla.scylladb.com
  resources:
  - scyllaclusters/status
  - scyllabackups/status
  - scyllarestores/status
  - scylladbmanagertasks/status
  verbs:
  - patch
- apiGroups:
  - scylla.scylladb.com
  resources:
  - scyllaclusters/finalizers
  verbs:
  - update
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - persistentvolumeclaims
  verbs:
  - list
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
- apiGroups:
  - ""
  resourceNames:
  - kube-system
  resources:
  - namespaces
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-monitoring-controller
rules:
- apiGroups:
  - scylla.scylladb.com
  resources:
  - scylladbmonitorings
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - scylla.scylladb.com
  resources:
  - scylladbmonitorings/status
  verbs:
  - patch
- apiGroups:
  - scylla.scylladb.com
  resources:
  - scylladbmonitorings/finalizers
  verbs:
  - update
- apiGroups:
  - ""
  resources:
  - configmaps
  - secrets
  - serviceaccounts
  - services
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - monitoring.coreos.com
  resources:
  - prometheuses
  - prometheusrules
  - servicemonitors
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - networking.k8s.io
  resources:
  - ingresses
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - roles
  - rolebindings
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - ""
  resources:
  - endpoints
  - pods
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - discovery.k8s.io
  resources:
  - endpointslices
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
- apiGroups:
  - scylla.scylladb.com
  resourceNames:
  - cluster
  resources:
  - scyllaoperatorconfigs
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-node-controller
rules:
- apiGroups:
  - scylla.scylladb.com
  resources:
  - nodeconfigs
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - scylla.scylladb.com
  resources:
  - nodeconfigs/status
  verbs:
  - patch
- apiGroups:
  - scylla.scylladb.com
  resources:
  - nodeconfigs/finalizers
  verbs:
  - update
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
- apiGroups:
  - scylla.scylladb.com
  resourceNames:
  - cluster
  resources:
  - scyllaoperatorconfigs
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-schema-controller
rules:
- apiGroups:
  - scylla.scylladb.com
  resources:
  - scyllaclusters
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - scylla.scylladb.com
  resources:
  - scyllaroles
  - scyllakeyspaces
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - scylla.scylladb.com
  resources:
  - scyllaclusters/status
  - scyllaroles/status
  - scyllakeyspaces/status
  verbs:
  - patch
- apiGroups:
  - scylla.scylladb.com
  resources:
  - scyllaclusters/finalizers
  - scyllaroles/finalizers
  verbs:
  - update
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
---
# Whoever may view or edit a namespace may do the same to its ScyllaClusters, and all that belongs to those.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "scylla-operator-view-clusters"
  labels:
    app.kubernetes.io/name: "scylla-operator"
    app.kubernetes.io/instance: "scylla-operator"
    app.kubernetes.io/version: "0.1.0"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [scylla.scylladb.com]
    resources: [scyllaclusters, scyllaclusters/scale, scyllaclusters/status, scyllakeyspaces, scyllaroles, scyllabackups, scyllarestores, scylladbmanagertasks, scylladbmonitorings]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "scylla-operator-edit-clusters"
  labels:
    app.kubernetes.io/name: "scylla-operator"
    app.kubernetes.io/instance: "scylla-operator"
    app.kubernetes.io/version: "0.1.0"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [scylla.scylladb.com]
    resources: [scyllaclusters, scyllaclusters/scale, scyllakeyspaces, scyllaroles, scyllabackups, scyllarestores, scylladbmanagertasks, scylladbmonitorings]
    verbs: [create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-cluster-controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "scylla-operator-cluster-controller"
subjects:
  - kind: ServiceAccount
    name: "scylla-operator-cluster-controller"
    namespace: "scylla-operator"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-manager-controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "scylla-operator-manager-controller"
subjects:
  - kind: ServiceAccount
    name: "scylla-operator-manager-controller"
    namespace: "scylla-operator"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-monitoring-controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "scylla-operator-monitoring-controller"
subjects:
  - kind: ServiceAccount
    name: "scylla-operator-monitoring-controller"
    namespace: "scylla-operator"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-node-controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "scylla-operator-node-controller"
subjects:
  - kind: ServiceAccount
    name: "scylla-operator-node-controller"
    namespace: "scylla-operator"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-schema-controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "scylla-operator-schema-controller"
subjects:
  - kind: ServiceAccount
    name: "scylla-operator-schema-controller"
    namespace: "scylla-operator"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-cluster-controller-home
  namespace: scylla-operator
rules:
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - scylla-operator-cluster-controller
  resources:
  - leases
  verbs:
  - get
  - create
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-manager-controller-home
  namespace: scylla-operator
rules:
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - scylla-operator-manager-controller
  resources:
  - leases
  verbs:
  - get
  - create
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-monitoring-controller-home
  namespace: scylla-operator
rules:
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - scylla-operator-monitoring-controller
  resources:
  - leases
  verbs:
  - get
  - create
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-node-controller-home
  namespace: scylla-operator
rules:
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - scylla-operator-node-controller
  resources:
  - leases
  verbs:
  - get
  - create
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-node-controller
  namespace: scylla-operator-node-tuning
rules:
- apiGroups:
  - apps
  resources:
  - daemonsets
  verbs:
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-node-daemon
  namespace: scylla-operator-node-tuning
rules:
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - patch
- apiGroups:
  - security.openshift.io
  resourceNames:
  - privileged
  resources:
  - securitycontextconstraints
  verbs:
  - use
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-node-daemon-reports
  namespace: scylla-operator-node-tuning
rules:
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-schema-controller-home
  namespace: scylla-operator
rules:
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - scylla-operator-schema-controller
  resources:
  - leases
  verbs:
  - get
  - create
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-cluster-controller-home
  namespace: scylla-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "scylla-operator-cluster-controller-home"
subjects:
  - kind: ServiceAccount
    name: "scylla-operator-cluster-controller"
    namespace: "scylla-operator"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-manager-controller-home
  namespace: scylla-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "scylla-operator-manager-controller-home"
subjects:
  - kind: ServiceAccount
    name: "scylla-operator-manager-controller"
    namespace: "scylla-operator"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-monitoring-controller-home
  namespace: scylla-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "scylla-operator-monitoring-controller-home"
subjects:
  - kind: ServiceAccount
    name: "scylla-operator-monitoring-controller"
    namespace: "scylla-operator"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-node-controller-home
  namespace: scylla-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "scylla-operator-node-controller-home"
subjects:
  - kind: ServiceAccount
    name: "scylla-operator-node-controller"
    namespace: "scylla-operator"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-node-controller
  namespace: scylla-operator-node-tuning
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "scylla-operator-node-controller"
subjects:
  - kind: ServiceAccount
    name: "scylla-operator-node-controller"
    namespace: "scylla-operator"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-node-daemon
  namespace: scylla-operator-node-tuning
subjects:
- kind: ServiceAccount
  name: node-daemon
  namespace: scylla-operator-node-tuning
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "scylla-operator-node-daemon"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-node-daemon-reports
  namespace: scylla-operator-node-tuning
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: Group
  name: system:serviceaccounts
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "scylla-operator-node-daemon-reports"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-schema-controller-home
  namespace: scylla-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "scylla-operator-schema-controller-home"
subjects:
  - kind: ServiceAccount
    name: "scylla-operator-schema-controller"
    namespace: "scylla-operator"
---
# A managed Prometheus finds the controllers by this name.
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-metrics
  namespace: scylla-operator
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: "scylla-operator"
    app.kubernetes.io/instance: "scylla-operator"
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/component: cluster-controller
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-cluster-controller
  namespace: scylla-operator
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: "scylla-operator"
      app.kubernetes.io/instance: "scylla-operator"
      app.kubernetes.io/component: cluster-controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: "scylla-operator"
        app.kubernetes.io/instance: "scylla-operator"
        app.kubernetes.io/version: "0.1.0"
        app.kubernetes.io/component: cluster-controller
    spec:
      serviceAccountName: "scylla-operator-cluster-controller"
      # A Service named after the operator would add variables that look like its settings.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: cluster-controller
          image: "localhost/scylla-operator/cluster-controller:0.1.0"
          imagePullPolicy: "IfNotPresent"
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 50m
              memory: 20Mi
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          env:
            - name: SCYLLA_OPERATOR_LEASE
              value: "scylla-operator-cluster-controller"
            - name: SCYLLA_OPERATOR_LOG_FORMAT
              value: "text"
            - name: SCYLLA_OPERATOR_LOG_LEVEL
              value: "info"
            - name: SCYLLA_OPERATOR_SIDECAR_IMAGE
              value: "localhost/scylla-operator/node-sidecar:0.1.0"
            # A restarted container then needn't wait for its own Lease to run out.
            - name: SCYLLA_OPERATOR_LEASE_HOLDER
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          ports:
            - {name: metrics, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: "scylla-operator"
              app.kubernetes.io/instance: "scylla-operator"
              app.kubernetes.io/component: cluster-controller
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/component: manager-controller
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-manager-controller
  namespace: scylla-operator
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: "scylla-operator"
      app.kubernetes.io/instance: "scylla-operator"
      app.kubernetes.io/component: manager-controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: "scylla-operator"
        app.kubernetes.io/instance: "scylla-operator"
        app.kubernetes.io/version: "0.1.0"
        app.kubernetes.io/component: manager-controller
    spec:
      serviceAccountName: "scylla-operator-manager-controller"
      # A Service named after the operator would add variables that look like its settings.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: manager-controller
          image: "localhost/scylla-operator/manager-controller:0.1.0"
          imagePullPolicy: "IfNotPresent"
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 10m
              memory: 20Mi
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          env:
            - name: SCYLLA_OPERATOR_LEASE
              value: "scylla-operator-manager-controller"
            - name: SCYLLA_OPERATOR_LOG_FORMAT
              value: "text"
            - name: SCYLLA_OPERATOR_LOG_LEVEL
              value: "info"
            - name: SCYLLA_OPERATOR_MANAGER_TIMEOUT_SECONDS
              value: "120"
            - name: SCYLLA_OPERATOR_MANAGER_URL
              value: "http://scylla-manager.scylla-manager.svc/api/v1"
            - name: SCYLLA_OPERATOR_RESYNC_SECONDS
              value: "60"
            # A restarted container then needn't wait for its own Lease to run out.
            - name: SCYLLA_OPERATOR_LEASE_HOLDER
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          ports:
            - {name: metrics, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: "scylla-operator"
              app.kubernetes.io/instance: "scylla-operator"
              app.kubernetes.io/component: manager-controller
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/component: monitoring-controller
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-monitoring-controller
  namespace: scylla-operator
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: "scylla-operator"
      app.kubernetes.io/instance: "scylla-operator"
      app.kubernetes.io/component: monitoring-controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: "scylla-operator"
        app.kubernetes.io/instance: "scylla-operator"
        app.kubernetes.io/version: "0.1.0"
        app.kubernetes.io/component: monitoring-controller
    spec:
      serviceAccountName: "scylla-operator-monitoring-controller"
      # A Service named after the operator would add variables that look like its settings.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: monitoring-controller
          image: "localhost/scylla-operator/monitoring-controller:0.1.0"
          imagePullPolicy: "IfNotPresent"
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 10m
              memory: 20Mi
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          env:
            - name: SCYLLA_OPERATOR_LEASE
              value: "scylla-operator-monitoring-controller"
            - name: SCYLLA_OPERATOR_LOG_FORMAT
              value: "text"
            - name: SCYLLA_OPERATOR_LOG_LEVEL
              value: "info"
            - name: SCYLLA_OPERATOR_METRICS_SERVICE
              value: "scylla-operator-metrics.scylla-operator"
            # A restarted container then needn't wait for its own Lease to run out.
            - name: SCYLLA_OPERATOR_LEASE_HOLDER
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          ports:
            - {name: metrics, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: "scylla-operator"
              app.kubernetes.io/instance: "scylla-operator"
              app.kubernetes.io/component: monitoring-controller
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/component: node-controller
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-node-controller
  namespace: scylla-operator
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: "scylla-operator"
      app.kubernetes.io/instance: "scylla-operator"
      app.kubernetes.io/component: node-controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: "scylla-operator"
        app.kubernetes.io/instance: "scylla-operator"
        app.kubernetes.io/version: "0.1.0"
        app.kubernetes.io/component: node-controller
    spec:
      serviceAccountName: "scylla-operator-node-controller"
      # A Service named after the operator would add variables that look like its settings.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: node-controller
          image: "localhost/scylla-operator/node-controller:0.1.0"
          imagePullPolicy: "IfNotPresent"
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 10m
              memory: 20Mi
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          env:
            - name: SCYLLA_OPERATOR_DAEMON_IMAGE
              value: "localhost/scylla-operator/node-daemon:0.1.0"
            - name: SCYLLA_OPERATOR_LEASE
              value: "scylla-operator-node-controller"
            - name: SCYLLA_OPERATOR_LOG_FORMAT
              value: "text"
            - name: SCYLLA_OPERATOR_LOG_LEVEL
              value: "info"
            # A restarted container then needn't wait for its own Lease to run out.
            - name: SCYLLA_OPERATOR_LEASE_HOLDER
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          ports:
            - {name: metrics, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: "scylla-operator"
              app.kubernetes.io/instance: "scylla-operator"
              app.kubernetes.io/component: node-controller
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/component: schema-controller
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-schema-controller
  namespace: scylla-operator
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: "scylla-operator"
      app.kubernetes.io/instance: "scylla-operator"
      app.kubernetes.io/component: schema-controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: "scylla-operator"
        app.kubernetes.io/instance: "scylla-operator"
        app.kubernetes.io/version: "0.1.0"
        app.kubernetes.io/component: schema-controller
    spec:
      serviceAccountName: "scylla-operator-schema-controller"
      # A Service named after the operator would add variables that look like its settings.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: schema-controller
          image: "localhost/scylla-operator/schema-controller:0.1.0"
          imagePullPolicy: "IfNotPresent"
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 10m
              memory: 20Mi
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          env:
            - name: SCYLLA_OPERATOR_LEASE
              value: "scylla-operator-schema-controller"
            - name: SCYLLA_OPERATOR_LOG_FORMAT
              value: "text"
            - name: SCYLLA_OPERATOR_LOG_LEVEL
              value: "info"
            - name: SCYLLA_OPERATOR_RESYNC_SECONDS
              value: "300"
            # A restarted container then needn't wait for its own Lease to run out.
            - name: SCYLLA_OPERATOR_LEASE_HOLDER
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          ports:
            - {name: metrics, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: "scylla-operator"
              app.kubernetes.io/instance: "scylla-operator"
              app.kubernetes.io/component: schema-controller
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    app.kubernetes.io/component: scylla-deletion-protection
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-protect-clusters
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [scylla.scylladb.com]
        apiVersions: ["*"]
        operations: [DELETE]
        resources: [scyllaclusters]
      - apiGroups: [apiextensions.k8s.io]
        apiVersions: ["*"]
        operations: [DELETE]
        resources: [customresourcedefinitions]
  validations:
    - expression: "!dyn(oldObject).?spec.?deletionProtection.orValue(false)"
      message: it has spec.deletionProtection. Set that to false first
      reason: Forbidden
    - expression: >-
        request.resource.resource != 'customresourcedefinitions'
        || !oldObject.metadata.name.matches('^(nodeconfigs|scylla(backups|clusters|dbmanagertasks|dbmonitorings|keyspaces|operatorconfigs|restores|roles))[.]scylla[.]scylladb[.]com$')
        || oldObject.metadata.?annotations[?'scylla-operator.scylladb.com/allow-deletion'].orValue('') == 'true'
      messageExpression: >-
        'that would delete every ' + dyn(oldObject).spec.names.kind + '. If you mean to, annotate the CRD ' +
        'scylla-operator.scylladb.com/allow-deletion=true, and delete it by its name'
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    app.kubernetes.io/component: scylla-deletion-protection
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-protect-namespaces
spec:
  # Without the CRD, every namespace must still be free to go.
  failurePolicy: Ignore
  paramKind: {apiVersion: scylla.scylladb.com/v1, kind: ScyllaCluster}
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: ["*"]
        operations: [DELETE]
        resources: [namespaces]
  validations:
    - expression: "!params.?spec.?deletionProtection.orValue(false)"
      messageExpression: >-
        'its ScyllaCluster ' + params.metadata.name + ' has spec.deletionProtection. Set that to false first'
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-confine-members
spec:
  matchConstraints:
    objectSelector:
      matchExpressions: [{key: scylla/cluster, operator: Exists}]
    resourceRules:
      - apiGroups: [""]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [services]
  matchConditions:
    - name: by-a-member
      expression: >-
        request.userInfo.username == 'system:serviceaccount:' + request.namespace + ':'
        + oldObject.metadata.?labels[?'scylla/cluster'].orValue('') + '-member'
  variables:
    - name: both
      expression: "[object.metadata, oldObject.metadata]"
    # The Go operator's sidecar sets this label.
    - name: labels
      expression: >-
        variables.both.map(it, it.?labels.orValue({}).transformMap(key, value, key != 'scylla/decommissioned', value))
    - name: annotations
      expression: >-
        variables.both.map(it, it.?annotations.orValue({}).transformMap(key, value,
        !key.startsWith('internal.scylla-operator.scylladb.com/'), value))
  validations:
    - expression: request.userInfo.?extra[?'authentication.kubernetes.io/pod-name'].orValue([]) == [request.name]
      message: a member may write only to its own Service
      reason: Forbidden
    - expression: >-
        object.spec == oldObject.spec
        && variables.labels[0] == variables.labels[1]
        && variables.annotations[0] == variables.annotations[1]
        && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
        && object.metadata.?finalizers == oldObject.metadata.?finalizers
      message: a member may write only its own record
      reason: Forbidden
---
# Otherwise whoever has one Node could change the image of the daemons on all others.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-node-daemon
spec:
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: scylla-operator-node-tuning}
    resourceRules:
      - apiGroups: [""]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [pods]
  matchConditions:
    - name: by-a-daemon
      expression: request.userInfo.username == 'system:serviceaccount:scylla-operator-node-tuning:node-daemon'
  validations:
    - expression: request.userInfo.?extra[?'authentication.kubernetes.io/pod-name'].orValue([]) == [request.name]
      message: a daemon may write only to its own Pod
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    app.kubernetes.io/component: scylla-deletion-protection
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-protect-clusters
spec:
  policyName: "scylla-operator-protect-clusters"
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    app.kubernetes.io/component: scylla-deletion-protection
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-protect-namespaces
spec:
  policyName: "scylla-operator-protect-namespaces"
  validationActions: [Deny]
  # Each ScyllaCluster in the namespace that is to go.
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-confine-members
spec:
  policyName: "scylla-operator-confine-members"
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/instance: scylla-operator
    app.kubernetes.io/name: scylla-operator
    app.kubernetes.io/version: 0.1.0
  name: scylla-operator-node-daemon
spec:
  policyName: "scylla-operator-node-daemon"
  validationActions: [Deny]
