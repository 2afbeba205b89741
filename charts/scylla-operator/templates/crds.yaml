{{- /*
Helm never upgrades what is in crds/, so the CRD is a template. Deleting it would delete every cluster,
so Helm is told to keep it. `make generate` copies it into files/.

Helm refuses an object that it didn't make. So a CRD that no release owns, such as the Go operator's,
stays out of the release, and a Job applies our schema to it.
*/}}
{{- if .Values.crd.install }}
{{- $file := .Files.Get "files/scylla.scylladb.com_scyllaclusters.yaml" | required "the chart holds no CRD: run `make generate`" }}
{{- $crd := fromYaml $file }}
{{- $_ := set $crd.metadata.annotations "helm.sh/resource-policy" "keep" }}

{{- $live := lookup $crd.apiVersion $crd.kind "" $crd.metadata.name }}
{{- $marks := dig "metadata" "annotations" dict $live }}
{{- $isUnowned := and $live (not (hasKey $marks "meta.helm.sh/release-name")) }}
{{- /* An upgrade deletes what leaves the release, unless the live object says to keep it. */}}
{{- $isInstalled := lookup "apps/v1" "Deployment" .Release.Namespace (include "operator.controllerName" .) }}
{{- $mayLeave := or (not $isInstalled) (eq (get $marks "helm.sh/resource-policy") "keep") }}

{{- if and $isUnowned $mayLeave }}
{{ include "operator.crdJob" (dict "root" . "crd" $crd) }}
{{- else }}
{{ toYaml $crd }}
{{- end }}
{{- end }}
