# Optional. Lets fluxaudit read Helm's storage, postBuild variables, and who wrote the Secrets that Flux applies.
# RBAC cannot grant less: whoever holds this role can read every Secret in the cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fluxaudit-secrets
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fluxaudit-secrets
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: fluxaudit-secrets
subjects:
  - kind: ServiceAccount
    name: fluxaudit
    namespace: fluxaudit
