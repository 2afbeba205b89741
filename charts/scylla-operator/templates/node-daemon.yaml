{{- /* Where the daemons of NodeConfigs run, what they may do, and who may read their reports. */}}
{{- if include "operator.hasNodeController" . }}
{{- $namespace := "scylla-operator-node-tuning" }}
{{- $labels := include "operator.labels" . | fromYaml }}
{{- $name := printf "%s-node-daemon" (include "operator.fullname" .) }}
{{- if include "operator.mayOwn" (dict "root" . "kind" "Namespace" "namespace" "" "name" $namespace) }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $namespace }}
  labels:
    {{- toYaml $labels | nindent 4 }}
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/warn: privileged
  annotations:
    # The daemons bring arrays back after a reboot, so they outlast the release, as the clusters do.
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
{{- end }}
{{- if include "operator.mayOwn" (dict "root" . "kind" "ServiceAccount" "namespace" $namespace "name" "node-daemon") }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: node-daemon
  namespace: {{ $namespace }}
  labels:
    {{- toYaml $labels | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
{{- with .Values.imagePullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- range list
  (list $name (dict "kind" "ServiceAccount" "name" "node-daemon" "namespace" $namespace) (list
    (dict "apiGroups" (list "") "resources" (list "pods") "verbs" (list "patch"))
    (dict "apiGroups" (list "security.openshift.io") "resources" (list "securitycontextconstraints") "resourceNames" (list "privileged") "verbs" (list "use"))
  ))
  (list (print $name "-reports") (dict "apiGroup" "rbac.authorization.k8s.io" "kind" "Group" "name" "system:serviceaccounts") (list
    (dict "apiGroups" (list "") "resources" (list "pods") "verbs" (list "list"))
  ))
}}
{{- $metadata := dict "name" (first .) "namespace" $namespace "labels" $labels }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ dict "metadata" $metadata "rules" (last .) | toYaml }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ dict "metadata" $metadata "subjects" (list (index . 1)) | toYaml }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ first . | quote }}}
{{- end }}
---
# Otherwise whoever has one Node could change the image of the daemons on all others.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- dict "name" $name "labels" $labels | toYaml | nindent 2 }}
spec:
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ $namespace }}}
    resourceRules:
      - apiGroups: [""]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [pods]
  matchConditions:
    - name: by-a-daemon
      expression: request.userInfo.username == 'system:serviceaccount:{{ $namespace }}:node-daemon'
  validations:
    - expression: request.userInfo.?extra[?'authentication.kubernetes.io/pod-name'].orValue([]) == [request.name]
      message: a daemon may write only to its own Pod
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- dict "name" $name "labels" $labels | toYaml | nindent 2 }}
spec:
  policyName: {{ quote $name }}
  validationActions: [Deny]
{{- end }}
