# Argo CD's health check for ScyllaClusters. Merge it into Argo CD's own ConfigMap:
#
#   kubectl --namespace argocd patch configmap argocd-cm --patch-file config/gitops/argocd-cm.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.scylla.scylladb.com_ScyllaCluster: |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "The operator has not seen the latest spec yet."}
    end

    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local function holds(kind)
      return conditions[kind] ~= nil and conditions[kind].status == "True"
    end
    local function verdict(health, kind)
      return {status = health, message = (conditions[kind] or {}).message}
    end

    if holds("Stalled") then
      return verdict("Degraded", "Stalled")
    elseif holds("Paused") then
      return verdict("Suspended", "Paused")
    elseif not holds("Ready") then
      return verdict("Progressing", "Ready")
    elseif holds("Stopped") then
      return verdict("Suspended", "Stopped")
    end
    -- A filling disk or a failed backup is shown, and holds up no sync.
    return verdict("Healthy", "Degraded")
