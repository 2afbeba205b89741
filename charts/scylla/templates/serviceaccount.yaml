{{- /*
The operator owns this account, and the chart only adds annotations. It is a hook because Helm
labels an ordinary resource as managed by Helm, which tells the operator to keep off.

Helm 4 applies a hook over an existing object. Helm 3 can only delete and create it, which would void
the tokens of running members, so there it runs on install alone, and only if there is no account yet. Any
delete policy switches off the default one, before-hook-creation.
*/}}
{{- $applies := semverCompare ">=4.0.0-0" .Capabilities.HelmVersion.Version }}
{{- if and .Values.serviceAccount.create .Values.serviceAccount.annotations (not (include "scylla.keepsAccount" .)) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ printf "%s-member" (include "scylla.clusterName" .) | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/managed-by: scylla-operator
    scylla/cluster: {{ include "scylla.clusterName" . | quote }}
  annotations:
    helm.sh/hook: {{ $applies | ternary "pre-install,pre-upgrade,pre-rollback" "pre-install" }}
    helm.sh/hook-delete-policy: hook-failed
    {{- toYaml .Values.serviceAccount.annotations | nindent 4 }}
{{- end }}
