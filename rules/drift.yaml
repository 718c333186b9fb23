# The Flux release that introduced each behaviour on which rendering or a drift verdict depends.
version: 1
since:
  reconcile-disabled: 0.22.0
  takeover: 0.26.0
  merge: 0.28.0
  force-per-object: 0.39.0
  policy-in-any-case: 2.1.0
  skip-policies: 2.1.0
  override-manager: 2.2.0
  normalises-all-kinds: 2.2.0
  origin-annotations: 2.2.0
  helm-drift-detection: 2.2.0
  drops-invalid-ca-bundle: 2.7.0
  class-stage: 2.7.0
  helm-override-manager: 2.8.0
  helm-server-side: 2.8.0
  ignore-blocks-pruning: 2.8.7
  ignore-rules: 2.9.0
  merges-images: 2.9.3
