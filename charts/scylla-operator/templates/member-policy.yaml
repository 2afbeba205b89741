{{- /*
All members share one account, and RBAC can't tell them apart. But a Pod's token names its Pod.

A release for chosen namespaces that leaves the CRDs to an administrator leaves this as well.
*/}}
{{- if or .Values.crd.install (not .Values.watchNamespaces) }}
{{- $metadata := dict "name" (printf "%s-confine-members" (include "operator.fullname" .)) "labels" (include "operator.labels" . | fromYaml) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- toYaml $metadata | nindent 2 }}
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
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  policyName: {{ $metadata.name | quote }}
  validationActions: [Deny]
{{- end }}
