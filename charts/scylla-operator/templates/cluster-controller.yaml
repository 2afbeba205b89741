{{ include "operator.deployment" (dict
  "root" .
  "binary" "cluster-controller"
  "account" (include "operator.serviceAccountName" .)
  "args" .Values.additionalArgs
  "resources" .Values.resources
  "settings" (dict "SIDECAR_IMAGE" (.Values.sidecarImage | default (include "operator.image" (list . "node-sidecar"))))
) }}
