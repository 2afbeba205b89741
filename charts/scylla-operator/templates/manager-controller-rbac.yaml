{{- if .Values.managerController.enabled }}
{{- $name := include "operator.managerControllerName" . }}
{{- if .Values.managerController.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "operator.managerAccountName" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "operator.labels" . | nindent 4 }}
  {{- with .Values.managerController.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
---
{{- end }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name | quote }}
  labels:
    {{- include "operator.labels" . | nindent 4 }}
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
  name: {{ $name | quote }}
  labels:
    {{- include "operator.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "operator.managerAccountName" . | quote }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
