{{/* Hooks that apply CRDs, with rights that last no longer than they do. Takes a dict: `root` and `crds`. */}}
{{- define "operator.crdJob" -}}
{{- $name := printf "%s-crd" (include "operator.fullname" .root) }}
{{- $hook := dict
  "helm.sh/hook" "pre-install,pre-upgrade,pre-rollback"
  "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded"
}}
{{- $names := list }}
{{- $args := list "apply-crd" }}
{{- range .crds }}
  {{- $names = append $names .metadata.name }}
  {{- $args = append $args (print "/crd/" .metadata.name) }}
{{- end }}
{{- $job := dict "root" .root "name" $name "account" $name "annotations" $hook "component" "crd"
  "binary" "cluster-controller" "args" $args "resources" .root.Values.resources
}}
{{- $rule := dict "apiGroups" (list "apiextensions.k8s.io") "resources" (list "customresourcedefinitions")
  "resourceNames" $names "verbs" (list "patch")
-}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "operator.metadata" $job | nindent 2 }}
{{ include "operator.grant" (list $job $name "" (list $rule)) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "operator.metadata" $job | nindent 2 }}
data:
  {{- range .crds }}
  {{ .metadata.name }}: {{ toJson . | quote }}
  {{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "operator.metadata" (merge (dict "annotations" (dict "helm.sh/hook-weight" "1")) $job) | nindent 2 }}
spec:
  backoffLimit: 3
  template:
    {{- include "operator.pod" $job | nindent 4 }}
          volumeMounts:
            - {name: crd, mountPath: /crd}
      restartPolicy: Never
      volumes:
        - name: crd
          configMap: {name: {{ quote $name }}}
{{- end }}
