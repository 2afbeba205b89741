# Records who wrote what, without the contents, so that tests can count writes.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: None
    userGroups: ["system:serviceaccounts:kube-system"]
  - level: Metadata
    userGroups: ["system:serviceaccounts"]
    verbs: [create, update, patch, delete, deletecollection]
  # The benchmarks count their controller's reads too.
  - level: Metadata
    users: ["system:serviceaccount:default:controller"]
    verbs: [get, list]
