{{- /*
Helm never upgrades what is in crds/, so the CRDs are templates. Deleting a CRD deletes every
cluster, so Helm is told to keep them. `make generate` copies them into files/.
*/}}
{{- range $path, $_ := .Files.Glob "files/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $kept := dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}
---
{{ mergeOverwrite $crd $kept | toYaml }}
{{- else }}
{{- fail "the chart holds no CRD: run `make generate`" }}
{{- end }}
