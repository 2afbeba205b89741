{{- /*
The API server enforces these by itself. They outlast the release, as the clusters do. Beside the CRD they
have a finalizer too, or a first `kubectl delete -f` of plain manifests would clear the way for a second.

A release for chosen namespaces that leaves the CRD to an administrator leaves these as well.
*/}}
{{- if or .Values.crd.install (not .Values.watchNamespaces) }}
{{- $fullname := include "operator.fullname" . }}
{{- $metadata := dict "labels" (include "operator.labels" . | fromYaml) "annotations" (dict
  "helm.sh/resource-policy" "keep"
  "argocd.argoproj.io/sync-options" "Prune=false,Delete=false"
  "kustomize.toolkit.fluxcd.io/prune" "disabled") }}
{{- $_ := set $metadata.labels "app.kubernetes.io/component" "scylla-deletion-protection" }}
{{- if .Values.crd.install }}
  {{- $_ := set $metadata "finalizers" (list "scylla-operator.scylladb.com/deletion-protection") }}
{{- end }}
{{- $clusters := merge (dict "name" (printf "%s-protect-clusters" $fullname)) $metadata }}
{{- $namespaces := merge (dict "name" (printf "%s-protect-namespaces" $fullname)) $metadata }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- toYaml $clusters | nindent 2 }}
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
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- toYaml $clusters | nindent 2 }}
spec:
  policyName: {{ $clusters.name | quote }}
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- toYaml $namespaces | nindent 2 }}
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
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- toYaml $namespaces | nindent 2 }}
spec:
  policyName: {{ $namespaces.name | quote }}
  validationActions: [Deny]
  # Each ScyllaCluster in the namespace that is to go.
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
{{- end }}
