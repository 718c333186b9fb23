# What `fluxaudit audit` and `fluxaudit snapshot` need: `get` and `list`, and nothing on Secrets.
apiVersion: v1
kind: Namespace
metadata:
  name: fluxaudit
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fluxaudit
  namespace: fluxaudit
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fluxaudit
rules:
  # Flux itself.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list]
  - apiGroups:
      - source.toolkit.fluxcd.io
      - source.extensions.fluxcd.io
      - kustomize.toolkit.fluxcd.io
      - helm.toolkit.fluxcd.io
      - notification.toolkit.fluxcd.io
      - image.toolkit.fluxcd.io
      - fluxcd.controlplane.io
      - helm.fluxcd.io
    resources: ["*"]
    verbs: [get, list]
  # What Flux applies. The report names the rule for any other kind; add it here.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list]
  - apiGroups: [""]
    resources:
      - limitranges
      - namespaces
      - persistentvolumeclaims
      - persistentvolumes
      - resourcequotas
      - serviceaccounts
      - services
    verbs: [list]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, statefulsets]
    verbs: [list]
  - apiGroups:
      - admissionregistration.k8s.io
      - apiregistration.k8s.io
      - autoscaling
      - batch
      - networking.k8s.io
      - policy
      - rbac.authorization.k8s.io
      - scheduling.k8s.io
      - storage.k8s.io
    resources: ["*"]
    verbs: [list]
  - apiGroups: [keda.sh]
    resources: [scaledobjects]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fluxaudit
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: fluxaudit
subjects:
  - kind: ServiceAccount
    name: fluxaudit
    namespace: fluxaudit
