{{/* What values written for the Go operator's chart mean here. */}}

{{/* Not empty if image.repository is where the Go operator's image is, which has none of ours. */}}
{{- define "operator.namesGoImage" -}}
{{- if regexMatch `^((docker|quay)\.io/)?scylladb/?$` (toString .Values.image.repository) }}true{{ end }}
{{- end }}

{{/* additionalArgs as JSON, in two lists: `ours`, and `ignored` for the Go operator's flags and their values. */}}
{{- define "operator.args" -}}
{{- $flags := "burst|concurrent-syncs|cqls-ingress-port|crypto-key-[a-z-]+|feature-gates|image|leader-election-[a-z-]+|loglevel|namespace|qps|v" }}
{{- $sorted := dict "ours" list "ignored" list }}
{{- $list := "ours" }}
{{- range .Values.additionalArgs | default list | toStrings }}
  {{- if hasPrefix "-" . }}{{ $list = regexMatch (printf "^--?(%s)(=|$)" $flags) . | ternary "ignored" "ours" }}{{ end }}
  {{- $_ := set $sorted $list (append (get $sorted $list) .) }}
{{- end }}
{{- toJson $sorted }}
{{- end }}

{{- define "operator.refuseGoRelease" -}}
{{- if .Release.IsUpgrade }}
{{- $theirs := lookup "apps/v1" "Deployment" .Release.Namespace "scylla-operator" }}
{{- if dig "metadata" "annotations" "meta.helm.sh/release-name" "" $theirs | eq .Release.Name }}
{{- fail (printf "The release %s is the Go operator's, and upgrading it would take away rights that running members need. Install this chart under another name." .Release.Name) }}
{{- end }}
{{- end }}
{{- end }}
