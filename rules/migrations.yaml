# How to leave each field that Flux removed or deprecated. docs/catalog.md describes the format.
version: 1

fields:
  - id: kustomization-validation
    kind: Kustomization
    field: spec.validation
    ignoredSince: 0.18.0
    advice: Delete it. Every object is validated by a server-side dry run.
    example: 'validation: client'
  - id: kustomization-strategic-merge-patches
    kind: Kustomization
    field: spec.patchesStrategicMerge
    rewrite: [{op: patches, to: patches, place: first}]
    possibleFrom: 0.15.0
    cutOff: 2.0.0-rc.1
    advice: Make each item a `patch` string without a target, at the start of `patches`.
    example: &strategic-merge |
      patchesStrategicMerge:
        - {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 2}}
  - id: kustomization-json-patches
    kind: Kustomization
    field: spec.patchesJson6902
    rewrite: [{op: patches, to: patches, place: last}]
    possibleFrom: 0.15.0
    cutOff: 2.0.0-rc.1
    advice: Move the items to the end of `patches`, each with its operations as a string.
    example: &json-patch |
      patchesJson6902:
        - target: {kind: Deployment, name: web}
          patch: [{op: remove, path: /spec/replicas}]

  - id: helmrelease-values-file
    kind: HelmRelease
    field: spec.chart.spec.valuesFile
    rewrite: [{op: prepend, to: valuesFiles}]
    possibleFrom: 0.13.0
    cutOff: 2.3.0
    advice: &values-file Make it the first item of `valuesFiles`. Do not add `values.yaml`, which it never implied.
    example: 'valuesFile: values-prod.yaml'
  - id: post-renderer-strategic-merge-patches
    kind: HelmRelease
    field: spec.postRenderers[].kustomize.patchesStrategicMerge
    rewrite: [{op: patches, to: patches, place: first}]
    possibleFrom: 0.28.0
    cutOff: 2.3.0
    advice: Make each item a `patch` string at the start of this post-renderer's `patches`. Helm then upgrades the release once.
    example: *strategic-merge
  - id: post-renderer-json-patches
    kind: HelmRelease
    field: spec.postRenderers[].kustomize.patchesJson6902
    rewrite: [{op: patches, to: patches, place: last}]
    possibleFrom: 0.28.0
    cutOff: 2.3.0
    advice: Move the items to the end of this post-renderer's `patches`, each with its operations as a string. Helm then upgrades the release once.
    example: *json-patch
  - id: helmrelease-skip-crds
    kind: HelmRelease
    field: spec.install.skipCRDs
    rewrite: [{op: set, to: crds, value: Skip, when: true}]
    possibleFrom: 0.13.0
    advice: 'Replace `skipCRDs: true` with `crds: Skip`. Where `crds` is set, it already wins.'
    example: 'skipCRDs: true'
  - id: helmrelease-rollback-recreate
    kind: HelmRelease
    field: spec.rollback.recreate
    ignoredSince: 2.8.0
    advice: Delete it. A rollback no longer restarts pods.
    example: 'recreate: true'

  - id: gitrepository-git-implementation
    kind: GitRepository
    field: spec.gitImplementation
    ignoredSince: 0.38.0
    defaultValue: go-git
    advice: Delete it. Flux always uses go-git.
    example: 'gitImplementation: libgit2'
  - id: gitrepository-access-from
    kind: GitRepository
    field: spec.accessFrom
    ignoredSince: 0.0.0
    advice: &never-implemented Delete it. It was never implemented for this kind.
    example: &access-from 'accessFrom: {namespaceSelectors: []}'
  - id: helmchart-access-from
    kind: HelmChart
    field: spec.accessFrom
    ignoredSince: 0.0.0
    advice: *never-implemented
    example: *access-from
  - id: bucket-access-from
    kind: Bucket
    field: spec.accessFrom
    ignoredSince: 0.0.0
    advice: *never-implemented
    example: *access-from
  - id: helmchart-values-file
    kind: HelmChart
    field: spec.valuesFile
    rewrite: [{op: prepend, to: valuesFiles}]
    possibleFrom: 0.13.0
    cutOff: 2.3.0
    advice: *values-file
    example: 'valuesFile: values-prod.yaml'

  - id: alert-summary
    kind: Alert
    field: spec.summary
    rewrite: [{op: move, to: eventMetadata.summary}]
    possibleFrom: 2.0.0-rc.3
    cutOff: 2.10.0
    advice: Move it to `eventMetadata.summary`, replacing any value there.
    example: 'summary: Production'
  - id: provider-interval
    kind: Provider
    field: spec.interval
    ignoredSince: 2.2.0
    advice: Delete it. Providers are no longer reconciled.
    example: 'interval: 10m'
  - id: provider-proxy
    kind: Provider
    field: spec.proxy
    manual: |
      proxySecretRef:
        name: <a Secret with the key address, and optionally username and password>
    possibleFrom: 2.7.0
    cutOff: 2.10.0
    advice: Put the address in a new Secret under the key `address`, name that Secret in `proxySecretRef`, and delete `proxy`.
    example: 'proxy: http://proxy.example.com:3128'

  - id: automation-setters
    kind: ImageUpdateAutomation
    field: spec.update.setters
    rewrite: [{op: set, to: strategy, value: Setters}]
    possibleFrom: 0.7.0
    advice: 'Replace it with `strategy: Setters`.'
    example: 'setters: {}'
  - id: automation-checkout
    kind: ImageUpdateAutomation
    field: spec.checkout
    rewrite:
      - {op: set, to: sourceRef.kind, value: GitRepository}
      - {op: move, from: gitRepositoryRef.name, to: sourceRef.name}
      - {op: move, from: branch, to: git.checkout.ref.branch}
    possibleFrom: 0.13.0
    cutOff: 0.13.0
    advice: Name the repository in `sourceRef` and the branch in `git.checkout.ref.branch`.
    example: |
      checkout:
        gitRepositoryRef:
          name: fleet
        branch: main
  - id: automation-commit
    kind: ImageUpdateAutomation
    field: spec.commit
    rewrite:
      - {op: move, from: authorName, to: git.commit.author.name}
      - {op: move, from: authorEmail, to: git.commit.author.email}
      - {op: move, from: messageTemplate, to: git.commit.messageTemplate}
      - {op: move, from: signingKey, to: git.commit.signingKey}
    possibleFrom: 0.13.0
    cutOff: 0.13.0
    advice: Move it to `git.commit`, with the author under `author.name` and `author.email`.
    example: |
      commit:
        authorName: flux
        authorEmail: flux@example.com
  - id: automation-push
    kind: ImageUpdateAutomation
    field: spec.push
    rewrite: [{op: move, to: git.push}]
    possibleFrom: 0.13.0
    cutOff: 0.13.0
    advice: Move it to `git.push`.
    example: |
      push:
        branch: updates

# Values that a schema refuses and that have a mechanical repair. Durations need no entry.
repairs:
  - {kind: HelmRelease, field: spec.serviceAccountName, op: delete-if-empty}
  - {kind: ImageRepository, field: spec.exclusionList, op: join-patterns}

# Fields that never existed in Flux 2, and what their authors meant.
hints:
  - {kind: HelmRelease, field: spec.forceUpgrade, use: spec.upgrade.force}
  - {kind: HelmRelease, field: spec.skipCRDs, use: spec.install.crds}
  - {kind: HelmRelease, field: spec.resetValues, use: spec.upgrade.preserveValues}
  - {kind: HelmRelease, field: spec.wait, use: spec.install.disableWait}
  - {kind: HelmRelease, field: spec.valueFileSecrets, use: spec.valuesFrom}
  - {kind: HelmRelease, field: spec.createNamespace, use: spec.install.createNamespace}
  - {kind: HelmRelease, field: spec.rollback.enable, use: spec.upgrade.remediation}
  - {kind: HelmRelease, field: spec.chart.repository, use: spec.chart.spec.sourceRef}
  - {kind: HelmRelease, field: spec.chart.name, use: spec.chart.spec.chart}
  - {kind: HelmRelease, field: spec.chart.version, use: spec.chart.spec.version}

# Rules between fields, which the API server checks beside the schema. An object that meets `when` is refused.
constraints:
  - kinds: [HelmRelease]
    since: 2.3.0
    versions: [v2beta2, v2]
    when: [{field: spec.chartRef}, {field: spec.chart}]
    message: '`chart` and `chartRef` exclude each other'
  - kinds: [HelmRelease]
    since: 2.3.0
    versions: [v2beta2, v2]
    when: [{field: spec}, {field: spec.chart, absent: true}, {field: spec.chartRef, absent: true}]
    message: one of `chart` and `chartRef` is required
  - kinds: [HelmRelease, Kustomization]
    since: 2.7.0
    versions: [v1, v2]
    when: [{field: spec.kubeConfig.configMapRef}, {field: spec.kubeConfig.secretRef}]
    message: '`kubeConfig` takes only one of `secretRef` and `configMapRef`'
  - kinds: [HelmRelease, Kustomization]
    since: 2.7.0
    versions: [v1, v2]
    when:
      - {field: spec.kubeConfig}
      - {field: spec.kubeConfig.configMapRef, absent: true}
      - {field: spec.kubeConfig.secretRef, absent: true}
    message: '`kubeConfig` needs `secretRef` or `configMapRef`'
  - kinds: [HelmChart]
    since: 2.8.0
    when: [{field: spec.verify}, {field: spec.sourceRef.kind, oneOf: [GitRepository, Bucket]}]
    message: '`verify` works only with a HelmRepository as the source'
  - kinds: [HelmRelease]
    since: 2.8.0
    when: [{field: spec.chart.spec.verify}, {field: spec.chart.spec.sourceRef.kind, oneOf: [GitRepository, Bucket]}]
    message: the HelmChart made from `chart.spec` may `verify` only with a HelmRepository as the source
  - kinds: [HelmRelease]
    since: 2.10.0
    when: [&oci-chart {field: spec.chart.kind, oneOf: [OCIRepository]}, {field: spec.chart.spec.url, absent: true}]
    message: a `chart` of the kind OCIRepository needs `url`
  - kinds: [HelmRelease]
    since: 2.10.0
    when: [{field: spec.chart.spec.url}, &plain-chart {field: spec.chart.kind, unlike: ^OCIRepository$, orAbsent: true}]
    message: '`chart.spec.url` needs `chart.kind: OCIRepository`'
  - kinds: [HelmRelease]
    since: 2.10.0
    when: [{field: spec.chart.spec}, *plain-chart, {field: spec.chart.spec.url, absent: true}, {field: spec.chart.spec.chart, absent: true}]
    message: '`chart.spec.chart` is required unless `chart.kind` is OCIRepository'
  - kinds: [HelmRelease]
    since: 2.10.0
    when: [{field: spec.chart.spec}, *plain-chart, {field: spec.chart.spec.url, absent: true}, {field: spec.chart.spec.sourceRef, absent: true}]
    message: '`chart.spec.sourceRef` is required unless `chart.kind` is OCIRepository'
  - kinds: [HelmRelease]
    since: 2.10.0
    when: [{field: spec.chart.spec.chart}, *oci-chart]
    message: a `chart` of the kind OCIRepository takes no `chart`
  - kinds: [HelmRelease]
    since: 2.10.0
    when: [{field: spec.chart.spec.sourceRef}, *oci-chart]
    message: a `chart` of the kind OCIRepository takes no `sourceRef`
  - kinds: [HelmRelease]
    since: 2.10.0
    when: [{field: spec.chart.spec.valuesFiles}, *oci-chart]
    message: a `chart` of the kind OCIRepository takes no `valuesFiles`
  - kinds: [HelmRelease]
    since: 2.10.0
    when: [{field: spec.chart.spec.ignoreMissingValuesFiles}, *oci-chart]
    message: a `chart` of the kind OCIRepository takes no `ignoreMissingValuesFiles`
  - kinds: [HelmRelease]
    since: 2.10.0
    when: [{field: spec.chart.spec.version, unlike: '^\*$'}, *oci-chart]
    message: a `chart` of the kind OCIRepository takes no `version`
  - kinds: [HelmRelease]
    since: 2.10.0
    when: [{field: spec.chart.spec.reconcileStrategy, oneOf: [Revision]}, *oci-chart]
    message: a `chart` of the kind OCIRepository takes no `reconcileStrategy`
  - kinds: [Receiver]
    since: 2.9.0
    when: [{field: spec.type, unlike: ^generic-oidc$}, {field: spec.secretRef, absent: true}]
    message: '`secretRef` is required for every type but generic-oidc'
  - kinds: [Receiver]
    since: 2.9.0
    when: [{field: spec.secretRef}, {field: spec.type, oneOf: [generic-oidc]}]
    message: the type generic-oidc takes no `secretRef`
  - kinds: [Receiver]
    since: 2.9.0
    when: [{field: spec.type, oneOf: [generic-oidc]}, {field: spec.oidcProviders, absent: true}]
    message: the type generic-oidc needs `oidcProviders`
  - kinds: [ImagePolicy]
    since: 2.6.0
    versions: [v1beta2, v1]
    when: [{field: spec.digestReflectionPolicy, oneOf: [Always]}, {field: spec.interval, absent: true}]
    message: '`digestReflectionPolicy: Always` needs `interval`'
  - kinds: [ImagePolicy]
    since: 2.6.0
    versions: [v1beta2, v1]
    when: [{field: spec.interval}, {field: spec.digestReflectionPolicy, unlike: ^Always$, orAbsent: true}]
    message: '`interval` is allowed only with `digestReflectionPolicy: Always`'

# Status fields that scripts, dashboards and health expressions may still read.
statusFields:
  - {kind: HelmRelease, field: lastAppliedRevision, removed: 2.3.0, use: 'status.history[0].chartVersion'}
  - {kind: GitRepository, field: url, removed: 2.0.0-rc.1, use: status.artifact.url}
  - {kind: GitRepository, field: artifact.checksum, removed: 2.0.0-rc.1, use: status.artifact.digest}
  - {kind: Receiver, field: url, removed: 2.0.0-rc.2, use: status.webhookPath}
  - {kind: ImagePolicy, field: latestImage, removed: 2.7.0, use: status.latestRef.name and status.latestRef.tag}
