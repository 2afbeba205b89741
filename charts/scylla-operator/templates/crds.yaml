{{- /*
Helm never upgrades what is in crds/, so the CRDs are templates. Deleting one would delete all its objects,
so Helm is told to keep them. `make generate` copies them into files/.

Helm refuses an object that it didn't make. So a CRD that no release owns, such as the Go operator's,
stays out of the release, and a Job applies our schema to it.
*/}}
{{- if .Values.crd.install }}
{{- $isInstalled := lookup "apps/v1" "Deployment" .Release.Namespace (include "operator.controllerName" .) }}
{{- $unowned := list }}
{{- range $path, $_ := .Files.Glob "files/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $_ := set $crd.metadata.annotations "helm.sh/resource-policy" "keep" }}

{{- $live := lookup $crd.apiVersion $crd.kind "" $crd.metadata.name }}
{{- $marks := dig "metadata" "annotations" dict $live }}
{{- $isUnowned := and $live (not (hasKey $marks "meta.helm.sh/release-name")) }}
{{- /* An upgrade deletes what leaves the release, unless the live object says to keep it. */}}
{{- $mayLeave := or (not $isInstalled) (eq (get $marks "helm.sh/resource-policy") "keep") }}

{{- if and $isUnowned $mayLeave }}
{{- $unowned = append $unowned $crd }}
{{- else }}
---
{{ toYaml $crd }}
{{- end }}
{{- else }}
{{- fail "the chart holds no CRD: run `make generate`" }}
{{- end }}
{{- with $unowned }}
---
{{ include "operator.crdJob" (dict "root" $ "crds" .) }}
{{- end }}
{{- end }}
