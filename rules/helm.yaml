# The Flux release from which helm-controller treats a chart differently. `except` is a range without the change.
version: 1
changes:
  # Helm 3.19 checks values.schema.json itself against its draft. go.mod of helm-controller 1.4.0.
  strict-schema: {since: 2.7.0}
  # Changelog of helm-controller 1.5.0.
  server-side-apply: {since: 2.8.0, offByGate: UseHelm3Defaults}
  kstatus: {since: 2.8.0, offByGate: UseHelm3Defaults}
  # Changelogs of helm-controller 1.5.4 and 1.6.0. The gate has no effect before 2.9.
  post-rendered-hooks: {since: 2.8.0, except: [2.8.6, 2.9.0], offByGate: UseHelm3Defaults, gateSince: 2.9.0}
  # Changelog of helm-controller 1.5.5.
  only-crds-in-crds: {since: 2.8.8}
