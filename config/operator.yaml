# Generated from charts/scylla-operator by `make generate`. Apply config/crd first.
apiVersion: v1
kind: Namespace
metadata:
  name: scylla-operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "scylla-operator-cluster-controller"
  labels:
    app.kubernetes.io/name: "scylla-operator"
    app.kubernetes.io/instance: "scylla-operator"
    app.kubernetes.io/version: "0.1.0"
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
  name: "scylla-operator-cluster-controller"
  labels:
    app.kubernetes.io/name: "scylla-operator"
    app.kubernetes.io/instance: "scylla-operator"
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "scylla-operator-cluster-controller"
subjects:
  - kind: ServiceAccount
    name: "scylla-operator"
    namespace: "scylla-operator"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "scylla-operator-cluster-controller"
  namespace: "scylla-operator"
  labels:
    app.kubernetes.io/name: "scylla-operator"
    app.kubernetes.io/instance: "scylla-operator"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/component: cluster-controller
spec:
  # Without leader election two must not run together, not even during an upgrade.
  replicas: 1
  strategy:
    type: Recreate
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
      serviceAccountName: "scylla-operator"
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
          env:
            - name: SCYLLA_OPERATOR_LOG_LEVEL
              value: "info"
            - name: SCYLLA_OPERATOR_SIDECAR_IMAGE
              value: "localhost/scylla-operator/node-sidecar:0.1.0"
          resources:
            requests:
              cpu: 50m
              memory: 20Mi
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "scylla-operator-manager-controller"
  namespace: "scylla-operator"
  labels:
    app.kubernetes.io/name: "scylla-operator"
    app.kubernetes.io/instance: "scylla-operator"
    app.kubernetes.io/version: "0.1.0"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "scylla-operator-manager-controller"
  labels:
    app.kubernetes.io/name: "scylla-operator"
    app.kubernetes.io/instance: "scylla-operator"
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [scylla.scylladb.com]
    resources: [scyllaclusters]
    verbs: [get, list, watch]
  - apiGroups: [scylla.scylladb.com]
    resources: [scyllaclusters/status]
    verbs: [patch]
  # The agents' token, and the credentials that a cluster names.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # Its UID is the default installation ID.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "scylla-operator-manager-controller"
  labels:
    app.kubernetes.io/name: "scylla-operator"
    app.kubernetes.io/instance: "scylla-operator"
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "scylla-operator-manager-controller"
subjects:
  - kind: ServiceAccount
    name: "scylla-operator-manager-controller"
    namespace: "scylla-operator"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "scylla-operator-manager-controller"
  namespace: "scylla-operator"
  labels:
    app.kubernetes.io/name: "scylla-operator"
    app.kubernetes.io/instance: "scylla-operator"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/component: manager-controller
spec:
  # Without leader election two must not run together, not even during an upgrade.
  replicas: 1
  strategy:
    type: Recreate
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
          env:
            - name: SCYLLA_OPERATOR_LOG_LEVEL
              value: "info"
            - name: SCYLLA_OPERATOR_MANAGER_TIMEOUT_SECONDS
              value: "120"
            - name: SCYLLA_OPERATOR_MANAGER_URL
              value: "http://scylla-manager.scylla-manager.svc/api/v1"
            - name: SCYLLA_OPERATOR_RESYNC_SECONDS
              value: "60"
          ports:
          - containerPort: 8080
            name: metrics
          resources:
            requests:
              cpu: 10m
              memory: 20Mi
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "scylla-operator"
  namespace: "scylla-operator"
  labels:
    app.kubernetes.io/name: "scylla-operator"
    app.kubernetes.io/instance: "scylla-operator"
    app.kubernetes.io/version: "0.1.0"
---
# Whoever may view or edit a namespace may do the same to its ScyllaClusters.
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
    resources: [scyllaclusters, scyllaclusters/status]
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
    resources: [scyllaclusters]
    verbs: [create, update, patch, delete, deletecollection]
