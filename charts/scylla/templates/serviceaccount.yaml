{{- if and .Values.serviceAccount.create .Values.serviceAccount.annotations }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ printf "%s-member" (include "scylla.clusterName" .) | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    # Tells the operator that this account is meant for the cluster, and is not a stranger's.
    scylla/cluster: {{ include "scylla.clusterName" . | quote }}
  annotations:
    # Members need the account even if these annotations are dropped. It goes with the cluster.
    {{- merge (dict "helm.sh/resource-policy" "keep") .Values.serviceAccount.annotations | toYaml | nindent 4 }}
{{- end }}
