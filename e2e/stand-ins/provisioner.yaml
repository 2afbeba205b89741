apiVersion: v1
kind: Namespace
metadata:
  name: local-provisioner
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: provisioner
  namespace: local-provisioner
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stand-in-provisioner
rules:
  - apiGroups: [""]
    resources: [nodes, persistentvolumeclaims]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [persistentvolumeclaims/status]
    verbs: [patch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: stand-in-provisioner
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: stand-in-provisioner
subjects:
  - kind: ServiceAccount
    name: provisioner
    namespace: local-provisioner
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: local
  annotations:
    storageclass.kubernetes.io/is-default-class: "true"
provisioner: stand-ins.test/local
volumeBindingMode: WaitForFirstConsumer
reclaimPolicy: Delete
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: expandable
provisioner: stand-ins.test/local
volumeBindingMode: WaitForFirstConsumer
reclaimPolicy: Delete
allowVolumeExpansion: true
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: provisioner
  namespace: local-provisioner
spec:
  selector:
    matchLabels:
      app: provisioner
  template:
    metadata:
      labels:
        app: provisioner
    spec:
      serviceAccountName: provisioner
      terminationGracePeriodSeconds: 1
      tolerations: [{operator: Exists}]
      securityContext: {runAsUser: 0}
      volumes:
        - name: mnt
          hostPath: {path: /mnt}
      containers:
        - name: provisioner
          image: localhost/stand-ins/provisioner:dev
          imagePullPolicy: Never
          command: [/usr/bin/provisioner]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          volumeMounts:
            - {name: mnt, mountPath: /mnt}
          resources:
            requests: {cpu: 5m, memory: 16Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
