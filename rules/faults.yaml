# Faults that some Flux releases have and a later one mends. docs/catalog.md describes the format.
# One that has always been there starts at 2.0.0.
version: 1

behaviours:
  - id: index-size-panic
    release: 0.29.0
    mendedIn: 0.29.3
    source: fluxcd/source-controller/pull/683
    effect: breaks
    affects: [{kind: HelmRepository, when: [{field: spec.url}], once: true, doubt: Only some indexes are stored so.}]
    change: source-controller crashes on a Helm index that was stored without its size.
    advice: &skip-it Do not stop on such a release.
  - id: remote-bases-unreachable
    release: 0.29.0
    mendedIn: 0.29.1
    source: fluxcd/kustomize-controller/pull/626
    effect: breaks
    affects:
      - file: &kustomization-file '^(kustomization\.ya?ml|Kustomization)$'
        mentions: github.com
        when: [{any: [{field: 'resources[]', like: &remote-directory '^(https://)?github\.com/.*\?ref='}, {field: 'bases[]', like: *remote-directory}]}]
    change: A build fails on a base in another Git repository.
    advice: *skip-it
  - id: interval-panic
    release: 0.38.0
    mendedIn: 0.38.1
    source: fluxcd/notification-controller/pull/455
    effect: breaks
    affects:
      - {kind: Provider, when: &no-interval [{field: spec.type}, {field: spec.interval, absent: true}], doubt: &stored-before That holds for one stored by an earlier release.}
      - {kind: Receiver, when: *no-interval, doubt: *stored-before}
    change: notification-controller crashes on a Provider or Receiver without `interval`.
    advice: *skip-it
  - id: several-patch-deletes
    release: 2.0.0
    mendedIn: 2.7.0
    source: fluxcd/kustomize-controller/pull/1470
    effect: breaks
    affects:
      - {kind: Kustomization, when: [{field: 'spec.patches[].patch', like: &delete-then-more '(?ms)^\$patch: *delete\s.*^---.*^kind:'}]}
      - {kind: HelmRelease, when: [{field: 'spec.postRenderers[].kustomize.patches[].patch', like: *delete-then-more}]}
      - file: *kustomization-file
        mentions: $patch
        when: [{field: 'patches[].patch', like: *delete-then-more}]
      - file: *kustomization-file
        mentions: patches
        when: [{field: patches}]
        onlyIf: [{fileAt: {field: 'patches[].path', like: *delete-then-more}}]
    change: 'The build fails on a patch in which another document follows a `$patch: delete`.'
    advice: Make each document an item of `patches` of its own.
  - id: chart-name-period
    release: 2.0.0
    mendedIn: 2.3.0
    source: fluxcd/source-controller/pull/1377
    effect: breaks
    affects:
      - kind: HelmRelease
        when: [{field: spec.chart.spec.chart, like: '^[-a-z0-9]+\.[-a-z0-9.]+$'}, {field: spec.chart.spec.sourceRef.kind, oneOf: [HelmRepository]}]
        needsBuild: true
    change: A chart with a period in its name cannot be pulled from a HelmRepository.
    advice: Read the chart from a GitRepository meanwhile.
  - id: ecr-other-region
    release: 2.0.0
    mendedIn: 2.0.1
    source: fluxcd/source-controller/pull/1158
    effect: breaks
    affects:
      - {kind: OCIRepository, when: [&aws {field: spec.provider, oneOf: [aws]}], doubt: &other-region Check the registry's region.}
      - {kind: HelmRepository, when: [*aws], doubt: *other-region}
      - {kind: ImageRepository, when: [*aws], doubt: *other-region}
    change: The login to an ECR registry outside the cluster's region fails.
    advice: *skip-it
  - id: encoded-repository-path
    release: 2.0.0
    mendedIn: 2.1.0
    source: fluxcd/source-controller/pull/1203
    effect: breaks
    affects: [{kind: HelmRepository, when: [{field: spec.url, like: '%2[fF]'}], doubt: Some servers accept either form.}]
    change: A `%2F` in the path of a HelmRepository is sent as a slash.
    advice: Use an address without one meanwhile.
  - id: gitea-certificate
    release: 2.0.0
    mendedIn: 2.6.0
    source: fluxcd/notification-controller/pull/1084
    effect: breaks
    affects: [{kind: Provider, when: [{field: spec.certSecretRef}, {field: spec.type, oneOf: [gitea]}], doubt: That matters unless the controller trusts the server anyway.}]
    change: A gitea Provider makes its first request without the authority of `certSecretRef`.
    advice: Mount the authority into notification-controller meanwhile.
  - id: dangling-link-stops-automation
    release: 2.0.0
    mendedIn: 2.8.0
    source: fluxcd/image-automation-controller/pull/996
    kinds: [ImageUpdateAutomation]
    change: Image automation fails on a YAML file that is a symbolic link to nothing.
    advice: Delete the link, or narrow `update.path`.
  - id: helm-secret-type
    release: 2.1.0
    mendedIn: 2.1.1
    source: fluxcd/source-controller/pull/1225
    effect: breaks
    affects:
      - kind: HelmRepository
        when: [{field: spec.secretRef}, {field: spec.type, oneOf: [default], orAbsent: true}, {field: spec.certSecretRef, absent: true}]
        onlyIf: [{with: {kind: Secret, namedBy: spec.secretRef.name, when: [{field: type, unlike: '^(Opaque|kubernetes\.io/tls|)$'}]}}]
        needsBuild: true
    change: A HelmRepository fails if its Secret is of another type than Opaque or kubernetes.io/tls.
    advice: *skip-it
  - id: push-branch-unnamed
    release: 2.1.0
    mendedIn: 2.1.1
    source: fluxcd/image-automation-controller/pull/581
    effect: changes
    affects:
      - kind: ImageUpdateAutomation
        when: [{field: spec.git.push.branch}]
        onlyIf: [{with: {kind: Alert, when: [{field: 'spec.eventSources[].kind', oneOf: [ImageUpdateAutomation]}]}}]
        doubt: Check whether the two are the same.
    change: The event of an automated push names no branch if the push branch is the one that is checked out.
    advice: *skip-it
  - id: anonymous-tls-login
    release: 2.1.0
    mendedIn: 2.2.0
    source: fluxcd/source-controller/pull/1289
    effect: breaks
    affects: &certificate-only
      - kind: HelmRepository
        when:
          - {field: spec.certSecretRef}
          - &oci {field: spec.type, oneOf: [oci]}
          - &no-secret {field: spec.secretRef, absent: true}
          - {field: spec.provider, oneOf: [generic], orAbsent: true}
        doubt: Whether that fails depends on the registry.
    change: &empty-login An OCI HelmRepository with a certificate and no credentials tries to log in all the same.
    advice: *skip-it
  - id: registry-proxy-ignored
    release: 2.1.0
    mendedIn: 2.4.0
    source: fluxcd/source-controller/pull/1490
    affects: [{kind: HelmRepository, when: [{field: spec.certSecretRef}, {field: spec.type, oneOf: [oci]}]}]
    change: An OCI HelmRepository with `certSecretRef` ignores the controller's HTTPS_PROXY.
    advice: Let it reach the registry directly.
  - id: empty-directory
    release: 2.2.0
    mendedIn: 2.2.3
    source: fluxcd/kustomize-controller/blob/v1.2.2/CHANGELOG.md
    effect: breaks
    affects:
      - kind: Kustomization
        when: &adds-nothing
          - {field: spec.path}
          - {none: [{field: spec.targetNamespace}, {field: 'spec.patches[]'}, {field: 'spec.images[]'}, {field: 'spec.components[]'}]}
        onlyIf: [{buildsNothing: {fromFile: false}}]
        needsBuild: true
    change: A Kustomization fails on a directory without manifests.
    advice: Suspend or delete it until it has some.
  - id: empty-kustomization
    release: 2.2.0
    mendedIn: 2.3.0
    source: fluxcd/pkg/commit/7a73f410
    effect: breaks
    affects:
      - kind: Kustomization
        when: *adds-nothing
        onlyIf: [{buildsNothing: {fromFile: true}}]
        doubt: Its build has no objects.
    change: A Kustomization fails on a kustomization.yaml that lists and sets nothing.
    advice: Give that file a `namespace`.
  - id: aggregated-roles-reset
    release: 2.2.0
    mendedIn: 2.2.3
    source: fluxcd/kustomize-controller/issues/1041
    effect: changes
    affects: [{mentions: aggregationRule, when: [{field: aggregationRule}, {field: kind, oneOf: [ClusterRole]}], onlyIf: [notFromChart]}]
    change: The rules of an aggregated ClusterRole are reset at every reconciliation.
    advice: *skip-it
  - id: helm-shards
    release: 2.2.0
    mendedIn: 2.2.2
    source: fluxcd/helm-controller/pull/858
    effect: changes
    affects: [{argumentOf: helm-controller, when: [{like: ^--watch-label-selector=}]}]
    change: helm-controller does not watch properly by label, which shards rely on.
    advice: *skip-it
  - id: drift-detection-on-v2beta1
    release: 2.2.0
    mendedIn: 2.2.1
    source: fluxcd/helm-controller/pull/851
    effect: changes
    affects: [{kind: HelmRelease, when: [{field: spec.driftDetection}], once: true, doubt: One that was never applied as v2beta1 is safe.}]
    change: Moving a HelmRelease from v2beta1 to v2beta2 can fail if the same change turns on `driftDetection`.
    advice: Make the two changes one after the other.
  - id: post-renderers-untracked
    release: 2.2.0
    mendedIn: 2.3.0
    source: fluxcd/helm-controller/pull/965
    affects: [{kind: HelmRelease, when: [{field: 'spec.postRenderers[]'}], once: true}]
    change: A change to `postRenderers` alone causes no Helm upgrade.
    advice: Run `flux reconcile helmrelease NAME --force` after one.
  - id: long-release-name-tests
    release: 2.2.0
    mendedIn: 2.8.8
    source: fluxcd/helm-controller/pull/1498
    effect: breaks
    affects:
      - kind: HelmRelease
        when:
          - {field: spec.test.enable, oneOf: [true]}
          - {field: spec.releaseName, absent: true}
          - {field: metadata.name, like: '.{54}'}
        needsBuild: true
    change: Helm tests do not find a release whose name is longer than 53 characters.
    advice: Turn the tests off meanwhile. Changing the name would reinstall the release.
  - id: helm-events-missing
    release: 2.2.0
    mendedIn: 2.3.0
    source: fluxcd/helm-controller/pull/907
    effect: changes
    affects: [{kind: Alert, when: [{field: 'spec.eventSources[].kind', oneOf: [HelmRelease]}], once: true}]
    change: A HelmRelease whose chart or values cannot be loaded sends no event, so no alert.
    advice: Watch the Ready condition of HelmReleases meanwhile.
  - id: helm-stale-failure
    release: 2.2.0
    mendedIn: 2.2.3
    source: fluxcd/helm-controller/pull/884
    kinds: [HelmRelease]
    change: A HelmRelease goes on showing a failure, such as an unready dependency, after it has passed.
    advice: *skip-it
  - id: config-map-drift-masked
    release: 2.2.0
    mendedIn: 2.3.0
    source: fluxcd/helm-controller/pull/935
    effect: changes
    affects: [{kind: HelmRelease, when: [{field: spec.driftDetection.mode, oneOf: [enabled]}], once: true}]
    change: Drift correction masks the data of a ConfigMap as if it were a Secret's, and patches it wrongly.
    advice: 'Use `mode: warn` meanwhile.'
  - id: rollback-history-grows
    release: 2.0.0
    mendedIn: 2.5.0
    source: fluxcd/helm-controller/pull/1169
    kinds: [HelmRelease]
    change: A rollback ignores `maxHistory`, so a release that keeps failing piles up Secrets.
    advice: Suspend such a HelmRelease.
  - id: unstable-values-digest
    release: 2.2.0
    mendedIn: 2.7.0
    source: fluxcd/helm-controller/pull/1267
    kinds: [HelmRelease]
    change: A HelmRelease whose values have a map in a list in a list can be upgraded again and again.
    advice: *skip-it
  - id: reverted-release-stays-failed
    release: 2.2.0
    mendedIn: 2.8.0
    source: fluxcd/helm-controller/pull/1411
    kinds: [HelmRelease]
    change: A HelmRelease can go on showing a failed upgrade after the change was taken back.
    advice: Run `flux reconcile helmrelease NAME --force` then.
  - id: drift-patch-drops-metadata
    release: 2.2.0
    mendedIn: 2.8.0
    source: fluxcd/pkg/commit/2cd34852
    affects: [{kind: HelmRelease, when: [{field: spec.driftDetection.mode, oneOf: [enabled]}], once: true}]
    change: Drift correction fails on an object that has lost all its labels and annotations.
    advice: Run `flux reconcile helmrelease NAME --force` then.
  - id: bitbucket-server-panic
    release: 2.2.0
    mendedIn: 2.2.3
    source: fluxcd/notification-controller/pull/722
    effect: changes
    affects: [{kind: Provider, when: [{field: spec.type, oneOf: [bitbucketserver]}]}]
    change: notification-controller crashes when it cannot reach a Bitbucket Server.
    advice: *skip-it
  - id: chart-tag-prefix
    release: 2.3.0
    mendedIn: 2.4.0
    source: fluxcd/helm-controller/pull/990
    effect: breaks
    affects:
      - kind: HelmRelease
        when: &from-oci [{field: spec.chartRef.kind, oneOf: [OCIRepository]}]
        onlyIf: [{with: {kind: OCIRepository, namedBy: spec.chartRef.name, when: [{field: spec.ref.tag, like: '^v[0-9]'}]}}]
        doubt: Check the version in its Chart.yaml.
    change: A chart from an OCIRepository is refused if only one of its tag and its version starts with `v`.
    advice: Read it from an OCI HelmRepository meanwhile.
  - id: chart-tag-metadata
    release: 2.3.0
    mendedIn: 2.5.0
    source: fluxcd/helm-controller/pull/1102
    effect: breaks
    affects:
      - kind: HelmRelease
        when: *from-oci
        onlyIf: [{with: {kind: OCIRepository, namedBy: spec.chartRef.name, when: [{field: spec.ref.tag, like: '^v?[0-9.]+_'}, {field: spec.ref.digest, absent: true}]}}]
        needsBuild: true
    change: A chart from an OCIRepository is refused if its tag has build metadata after a `_`.
    advice: Read it from an OCI HelmRepository meanwhile.
  - id: index-without-aliases
    release: 2.3.0
    mendedIn: 2.4.0
    source: fluxcd/source-controller/pull/1516
    kinds: [HelmRepository]
    change: A chart that has one dependency twice is not found in an index that leaves out the aliases, as Artifactory's does.
    advice: *skip-it
  - id: leading-zeros
    release: 2.5.0
    mendedIn: 2.6.0
    source: fluxcd/source-controller/pull/1785
    effect: changes
    kinds: [HelmRelease, ImagePolicy]
    partly: true
    affects:
      - {kind: HelmRelease, when: [{field: spec.chart.spec.version, like: &leading-zero '^[^-+]*(^|[^0-9])0[0-9]'}]}
      - {kind: ImagePolicy, when: [{field: spec.policy.semver.range, like: *leading-zero}]}
    change: A chart version or image tag with a leading zero, such as 2025.01.2, does not count as semver.
    advice: *skip-it
  - id: remote-patch-decryption
    release: 2.5.0
    mendedIn: 2.7.4
    source: fluxcd/kustomize-controller/pull/1548
    effect: breaks
    affects:
      - file: *kustomization-file
        mentions: ://
        when: [{field: 'patches[].path', like: &url '^https?://'}]
        onlyIf: &decrypting [{appliedBy: [{field: spec.decryption.provider, oneOf: [sops]}]}]
    change: A Kustomization with `decryption` fails on a patch at a URL, which it tries to decrypt as a local file.
    advice: Copy the patch into the repository.
  - id: health-check-mapper
    release: 2.5.0
    mendedIn: 2.5.1
    source: fluxcd/kustomize-controller/pull/1377
    affects: [{kind: Kustomization, when: [{any: [{field: spec.wait, oneOf: [true]}, {field: 'spec.healthChecks[]'}]}], once: true}]
    change: Health checks sometimes fail for no reason, and the log warns of API versions that nothing uses.
    advice: *skip-it
  - id: uncached-client
    release: 2.5.0
    mendedIn: 2.6.0
    source: fluxcd/kustomize-controller/pull/1436
    kinds: [Kustomization]
    change: kustomize-controller makes a new client for each reconciliation, which is slow on a large cluster.
    advice: Allow for more load on the API server.
  - id: helm-memory-grows
    release: 2.5.0
    mendedIn: 2.8.8
    source: fluxcd/helm-controller/pull/1487
    kinds: [HelmRelease]
    change: helm-controller's memory grows with every reconciliation.
    advice: Expect it to restart at its memory limit.
  - id: generation-as-text
    release: 2.5.0
    mendedIn: 2.9.0
    source: fluxcd/pkg/commit/3619c73c
    affects: [{kind: Kustomization, when: [{field: 'spec.healthCheckExprs[]'}], once: true}]
    change: '`healthCheckExprs` fail on a kind whose `status.observedGeneration` is a string.'
    advice: Leave such kinds out meanwhile.
  - id: known-hosts-mismatch
    release: 2.6.0
    mendedIn: 2.6.2
    source: fluxcd/source-controller/pull/1829
    effect: breaks
    affects: &over-ssh
      - {kind: GitRepository, when: [{field: spec.url, like: '^ssh://'}], once: true, doubt: &host-keys That depends on the server's host keys.}
      - {mentions: FluxInstance, when: [{field: spec.sync.url, like: '^ssh://'}, {field: kind, oneOf: [FluxInstance]}], once: true, doubt: *host-keys}
      - {kind: HelmRelease, when: [{field: spec.values.instance.sync.url, like: '^ssh://'}], onlyIf: [notRendered], once: true, doubt: *host-keys}
      # A module's own address starts with git::, and is not matched.
      - {file: '\.(tf|tofu)$', mentions: flux-instance, text: '(?-u:\b)(url|value|default) *[=:] *"?ssh://', once: true, doubt: *host-keys}
    change: 'Git over SSH can fail with `knownhosts: key mismatch`.'
    advice: *skip-it
  - id: provider-public-ecr
    release: 2.6.0
    mendedIn: 2.6.2
    source: fluxcd/source-controller/pull/1825
    effect: breaks
    affects:
      - kind: OCIRepository
        when: [*aws, {field: spec.url, like: &public-ecr '^(oci://)?public\.ecr\.aws(/|$)'}, *no-secret]
        onlyIf: &no-pull-secret [{without: {kind: ServiceAccount, namedBy: spec.serviceAccountName, when: [{field: 'imagePullSecrets[]'}]}}]
      - {kind: HelmRepository, when: [*aws, *oci, {field: spec.url, like: *public-ecr}, *no-secret]}
      - {kind: ImageRepository, when: [*aws, {field: spec.image, like: *public-ecr}, *no-secret]}
    change: The `provider` aws refuses public.ecr.aws.
    advice: Read the registry without `provider`.
  - id: provider-new-ecr-hosts
    release: 2.6.0
    mendedIn: 2.8.0
    source: fluxcd/pkg/commit/afb1721e
    effect: breaks
    affects:
      - {kind: OCIRepository, when: [*aws, {field: spec.url, like: &new-ecr '^(oci://)?[0-9]+\.dkr[^/]+\.(on\.aws|amazonaws\.eu)(/|$)'}, *no-secret], onlyIf: *no-pull-secret}
      - {kind: HelmRepository, when: [*aws, *oci, {field: spec.url, like: *new-ecr}, *no-secret]}
      - {kind: ImageRepository, when: [*aws, {field: spec.image, like: *new-ecr}, *no-secret]}
    change: The `provider` aws refuses ECR's dual-stack hosts and those of the European Sovereign Cloud.
    advice: &pull-secret Use a pull secret instead of `provider`.
  - id: provider-s3ns
    release: 2.6.0
    mendedIn: 2.9.0
    source: fluxcd/pkg/commit/30376f4e
    effect: breaks
    affects:
      - {kind: OCIRepository, when: [&gcp {field: spec.provider, oneOf: [gcp]}, {field: spec.url, like: &s3ns '^(oci://)?docker\.s3nsregistry\.fr(/|$)'}, *no-secret], onlyIf: *no-pull-secret}
      - {kind: HelmRepository, when: [*gcp, *oci, {field: spec.url, like: *s3ns}, *no-secret]}
      - {kind: ImageRepository, when: [*gcp, {field: spec.image, like: *s3ns}, *no-secret]}
    change: The `provider` gcp refuses docker.s3nsregistry.fr.
    advice: *pull-secret
  - id: kms-partitions
    release: 2.6.0
    mendedIn: 2.6.4
    source: fluxcd/kustomize-controller/pull/1478
    effect: breaks
    affects: [{mentions: 'arn:aws-', text: 'arn: *.?arn:aws-[a-z-]+:kms:', onlyIf: *decrypting}]
    change: SOPS cannot use an AWS KMS key of the GovCloud or China partition with a web identity.
    advice: *skip-it
  - id: no-tags-logged
    release: 2.6.0
    mendedIn: 2.6.1
    source: fluxcd/image-reflector-controller/pull/776
    effect: changes
    affects: &image-policies [{kind: ImagePolicy, when: [{field: spec.imageRepositoryRef}], once: true}]
    change: ImagePolicies send false alerts during a scan and after a restart, such as `no tags in database`.
    advice: *skip-it
  - id: sparse-checkout-stalls
    release: 2.6.0
    mendedIn: 2.7.0
    source: fluxcd/source-controller/pull/1865
    affects: [{kind: GitRepository, when: [{field: 'spec.sparseCheckout[]'}], once: true}]
    change: A GitRepository stalls when a directory of `sparseCheckout` is missing, and does not try again once it is there.
    advice: Run `flux reconcile source git NAME` then.
  - id: cli-azure-login
    release: 2.6.0
    mendedIn: 2.6.2
    source: fluxcd/flux2/issues/5375
    effect: changes
    affects: [{mentions: --provider, text: 'flux (push|pull|tag|diff|list) artifacts? (\\\r?\n|[^\n;|&])*--provider[= ].?azure'}]
    change: The flux CLI of such a release cannot log in to a registry with the session of the Azure CLI.
    advice: Keep pipelines on another release of the CLI.
  - id: rsa-host-keys
    release: 2.6.2
    mendedIn: 2.6.3
    source: fluxcd/source-controller/pull/1839
    effect: breaks
    affects: *over-ssh
    change: Git over SSH does not prefer SHA-2 for an RSA host key, and fails where the server refuses SHA-1.
    advice: *skip-it
  - id: anonymous-tls-login-again
    release: 2.7.0
    mendedIn: 2.7.1
    source: fluxcd/source-controller/pull/1904
    effect: breaks
    affects: *certificate-only
    change: *empty-login
    advice: *skip-it
  - id: if-not-present-flaps
    release: 2.7.0
    mendedIn: 2.8.7
    source: fluxcd/kustomize-controller/pull/1651
    effect: breaks
    affects:
      - mentions: kustomize.toolkit.fluxcd.io/ssa
        when:
          - any:
              - {field: metadata.annotations, key: &ssa '^kustomize\.toolkit\.fluxcd\.io/ssa$', like: '(?i)^IfNotPresent$'}
              - {field: metadata.labels, key: *ssa, like: '(?i)^IfNotPresent$'}
          - {field: metadata.namespace}
          - field: kind
            like: '^(Cluster(Role|RoleBinding|Issuer|Policy|SecretStore|ExternalSecret)|(Storage|Priority|Ingress|Runtime|Gateway|VolumeSnapshot)Class|(Mutating|Validating)(WebhookConfiguration|AdmissionPolicy(Binding)?)|CustomResourceDefinition|APIService|Namespace|PersistentVolume)$'
          - none:
              - {field: metadata.annotations, key: &keep '^kustomize\.toolkit\.fluxcd\.io/(prune|reconcile)$', like: '(?i)^disabled$'}
              - {field: metadata.labels, key: *keep, like: '(?i)^disabled$'}
        onlyIf: [{appliedBy: [{field: spec.prune, oneOf: [true]}]}]
    change: 'A cluster-wide object that has a namespace and `ssa: IfNotPresent` is deleted and made again, over and over.'
    advice: 'Take its namespace away, or annotate it with `kustomize.toolkit.fluxcd.io/prune: disabled`.'
  - id: skipped-objects-untracked
    release: 2.7.0
    mendedIn: 2.8.7
    source: fluxcd/kustomize-controller/pull/1513
    affects:
      - mentions: kustomize.toolkit.fluxcd.io/ssa
        when: [{field: metadata.annotations, key: *ssa, like: '(?i)^IfNotPresent$'}]
        onlyIf: [notFromChart]
        once: true
    change: 'An object with `ssa: IfNotPresent` drops out of its Kustomization''s inventory, so it is not pruned when it leaves Git.'
    advice: Delete it by hand then.
  - id: urn-values-schema
    release: 2.7.0
    mendedIn: 2.7.4
    source: fluxcd/helm-controller/issues/1319
    effect: breaks
    kinds: [HelmRelease]
    partly: true
    affects: [{file: '^values\.schema\.json$', mentions: 'urn:', text: '"\$ref" *: *"urn:', doubt: Check whether a HelmRelease installs this chart.}]
    change: A chart whose values schema has a `$ref` to a `urn:` fails with `no URLLoader registered`.
    advice: 'Set `disableSchemaValidation: true` under `install` and `upgrade`.'
  - id: retry-history-grows
    release: 2.7.0
    mendedIn: 2.7.5
    source: fluxcd/helm-controller/pull/1360
    effect: changes
    affects:
      - kind: HelmRelease
        when: [{any: [{field: spec.upgrade.strategy.name, oneOf: [RetryOnFailure]}, {field: spec.install.strategy.name, oneOf: [RetryOnFailure]}]}]
        once: true
    change: With `RetryOnFailure`, a HelmRelease's history grows without end and fills etcd.
    advice: *skip-it
  - id: telegram-threads
    release: 2.7.0
    mendedIn: 2.7.3
    source: fluxcd/notification-controller/pull/1199
    effect: changes
    affects: [{kind: Provider, when: [{field: spec.channel, like: ':'}, {field: spec.type, oneOf: [telegram]}]}]
    change: A Telegram `channel` of the form CHAT:THREAD is not understood.
    advice: Name the chat alone meanwhile.
  - id: azure-china-key-vault
    release: 2.7.0
    mendedIn: 2.7.4
    source: fluxcd/kustomize-controller/pull/1551
    effect: breaks
    affects: [{mentions: vault.azure.cn, text: 'vault_url: *\S+\.vault\.azure\.cn', onlyIf: *decrypting, doubt: That holds for Azure Workload Identity.}]
    change: SOPS cannot log in to a Key Vault in Azure China.
    advice: *skip-it
  - id: ready-flickers
    release: 2.7.0
    mendedIn: 2.7.1
    source: fluxcd/helm-controller/pull/1323
    effect: changes
    affects: [{kind: HelmRelease, when: [{field: spec}], once: true}]
    change: A HelmRelease is not Ready for a moment at every reconciliation, which those that watch or depend on it notice.
    advice: *skip-it
  - id: sparse-push-branch
    release: 2.7.0
    mendedIn: 2.8.0
    source: fluxcd/pkg/commit/cd53ba12
    effect: changes
    affects:
      - kind: ImageUpdateAutomation
        when: [{field: spec.git.push.branch}, {field: spec.update.path}]
        onlyIf: [{argument: {controller: image-automation-controller, like: GitSparseCheckout=true}}]
    change: Image automation loses its sparse checkout when it switches to the push branch.
    advice: Turn the gate `GitSparseCheckout` off meanwhile.
  - id: cli-push-with-provider
    release: 2.7.0
    mendedIn: 2.7.1
    source: fluxcd/flux2/commit/039d79b3
    effect: changes
    affects: [{mentions: --provider, text: 'flux push artifact (\\\r?\n|[^\n;|&])*--provider[= ].?(aws|azure|gcp)'}]
    change: '`flux push artifact` of such a release does not use the login of `--provider`.'
    advice: Keep pipelines on another release of the CLI.
  - id: watcher-address
    release: 2.7.0
    mendedIn: 2.7.2
    source: fluxcd/flux2/commit/8c45f25f
    effect: breaks
    affects: [{argumentOf: source-watcher, when: [{like: '^--storage-adv-addr=source-controller\.'}]}]
    change: The flux CLI gives source-watcher the address of source-controller, so its artifacts cannot be fetched.
    advice: Put source-watcher in that argument.
  - id: no-tags-stuck
    release: 2.7.0
    mendedIn: 2.7.3
    source: fluxcd/image-reflector-controller/pull/845
    effect: changes
    affects: *image-policies
    change: After a restart, an ImagePolicy can stay at `no tags in database` until a new tag is pushed.
    advice: Run `flux reconcile image policy NAME` then.
  - id: socks-proxy
    release: 2.7.2
    mendedIn: 2.7.3
    source: fluxcd/source-controller/pull/1916
    effect: breaks
    partly: true
    affects:
      - kind: GitRepository
        when: &proxied [{field: spec.proxySecretRef}]
        onlyIf: &socks
          - with:
              kind: Secret
              namedBy: spec.proxySecretRef.name
              # The second is the same word in base64.
              when: [{any: [{field: stringData.address, like: ^socks5}, {field: data.address, like: ^c29ja3M1}]}]
      - {kind: OCIRepository, when: *proxied, onlyIf: *socks}
      - {kind: Bucket, when: *proxied, onlyIf: *socks}
      - {kind: ImageRepository, when: *proxied, onlyIf: *socks}
      - {kind: Provider, when: *proxied, onlyIf: *socks}
    change: A SOCKS5 address in the Secret of `proxySecretRef` is refused.
    advice: *skip-it
  - id: azure-china-identity
    release: 2.7.2
    mendedIn: 2.7.4
    source: fluxcd/flux2/issues/5632
    effect: breaks
    affects:
      - {kind: OCIRepository, when: [{field: spec.url, like: &acr-china '\.azurecr\.cn(/|$)'}, &azure {field: spec.provider, oneOf: [azure]}], doubt: &other-identities Other kinds of identity still work.}
      - {kind: HelmRepository, when: [{field: spec.url, like: *acr-china}, *azure], doubt: *other-identities}
      - {kind: ImageRepository, when: [{field: spec.image, like: *acr-china}, *azure], doubt: *other-identities}
    change: Azure Workload Identity fails in Azure China.
    advice: *skip-it
  - id: commit-status-dropped
    release: 2.8.0
    mendedIn: 2.8.1
    source: fluxcd/notification-controller/pull/1247
    effect: breaks
    affects:
      - kind: Provider
        when: &commit-status [{field: spec.type, oneOf: [github, gitlab, gitea, bitbucket, bitbucketserver, azuredevops]}]
        doubt: Only events that carry a commit key get through.
    change: Commit statuses are not sent.
    advice: *skip-it
  - id: failure-status-dropped
    release: 2.8.0
    mendedIn: 2.9.0
    source: fluxcd/notification-controller/pull/1317
    effect: changes
    affects: [{kind: Provider, when: *commit-status}]
    change: A failed reconciliation sets no commit status.
    advice: Send errors to a second Provider meanwhile.
  - id: generic-status-dropped
    release: 2.8.0
    mendedIn: 2.8.6
    source: fluxcd/notification-controller/pull/1291
    effect: changes
    affects: [{kind: Provider, when: [{field: spec.type, oneOf: [generic, generic-hmac]}]}]
    change: A generic Provider does not get the event of a finished reconciliation.
    advice: *skip-it
  - id: pending-stateful-sets
    release: 2.8.0
    mendedIn: 2.8.1
    source: fluxcd/helm-controller/pull/1424
    kinds: [HelmRelease, Kustomization]
    change: Health checks misjudge a StatefulSet whose Pod is pending during a rolling update.
    advice: *skip-it
  - id: separator-joined
    release: 2.8.0
    mendedIn: 2.8.2
    source: fluxcd/helm-controller/blob/v1.5.2/CHANGELOG.md
    kinds: [HelmRelease]
    change: A chart whose template trims the line break after `---` fails.
    advice: *skip-it
  - id: cancelled-stays-stuck
    release: 2.8.0
    mendedIn: 2.8.5
    source: fluxcd/kustomize-controller/pull/1625
    effect: changes
    affects: [{argumentOf: kustomize-controller, when: [{like: CancelHealthCheckOnNewRevision=true}]}]
    change: A Kustomization can get stuck after its health check was cancelled.
    advice: Turn the gate off meanwhile.
  - id: force-with-server-side-apply
    release: 2.8.0
    mendedIn: 2.8.6
    source: fluxcd/helm-controller/pull/1456
    effect: breaks
    affects:
      - kind: HelmRelease
        when: [{field: spec.upgrade.force, oneOf: [true]}, {field: spec.upgrade.serverSideApply, unlike: ^disabled$, orAbsent: true}]
        doubt: A release that was installed before Flux 2.8 stays client-side unless it asks otherwise.
    unlessGate: {controller: helm-controller, gate: UseHelm3Defaults, value: true}
    change: A Helm upgrade with `force` fails under server-side apply.
    advice: 'Delete `force`, or set `upgrade.serverSideApply: disabled`.'
  - id: hooks-post-rendered
    release: 2.8.0
    mendedIn: 2.8.6
    source: fluxcd/helm-controller/pull/1461
    kinds: [HelmRelease]
    partly: true
    # Flux sets its labels with a post-renderer, so every release has one.
    affects: [{kind: HelmRelease, when: [{field: spec}], onlyIf: [notRendered], once: true}]
    change: Hooks are post-rendered, so patches reach them, and a chart fails if a hook and a template share a name, even without `postRenderers`.
    advice: *skip-it
  - id: reinstall-original-missing
    release: 2.8.0
    mendedIn: 2.8.8
    source: mesosphere/kommander-applications/pull/4895
    affects: [{kind: HelmRelease, when: [{field: spec.install.remediation.retries}], once: true}]
    change: A Helm install that is tried again can fail with `original object ... not found`.
    advice: *skip-it
  - id: cosign-bundle-transport
    release: 2.8.0
    mendedIn: 2.9.0
    source: fluxcd/source-controller/pull/2061
    affects: [{kind: OCIRepository, when: [{field: spec.verify.provider, oneOf: [cosign]}, {any: [{field: spec.insecure, oneOf: [true]}, {field: spec.certSecretRef}]}]}]
    change: A signature of cosign 3 cannot be verified in a registry with plain HTTP or a private authority.
    advice: Sign in the format of cosign 2 meanwhile.
  - id: separator-in-chart
    release: 2.8.2
    mendedIn: 2.8.3
    source: fluxcd/helm-controller/pull/1442
    effect: breaks
    affects: [{kind: HelmRelease, when: [{field: spec}], once: true, doubt: Check what their charts print.}]
    change: A chart fails if `---` stands inside its output, as in a certificate or a script.
    advice: *skip-it
  - id: gcr-audience-guessed
    release: 2.8.5
    mendedIn: 2.8.6
    source: fluxcd/notification-controller/pull/1288
    effect: changes
    affects: [{kind: Receiver, when: [{field: spec.type, oneOf: [gcr]}], secretLacks: [audience]}]
    change: A gcr Receiver without `audience` in its Secret demands the address of the request as it arrives, which a proxy may have changed.
    advice: Add that key.
  - id: flux-crds-substituted
    release: 2.9.0
    mendedIn: 2.9.1
    source: fluxcd/kustomize-controller/pull/1694
    effect: breaks
    affects:
      - mentions: kustomizations.kustomize.toolkit.fluxcd.io
        when:
          - {field: metadata.name, oneOf: [kustomizations.kustomize.toolkit.fluxcd.io]}
          - {field: kind, oneOf: [CustomResourceDefinition]}
          - {field: metadata.annotations, key: &substitute '^kustomize\.toolkit\.fluxcd\.io/substitute$', absent: true}
          - {field: metadata.labels, key: *substitute, absent: true}
        onlyIf: [{appliedBy: [&substitutes {any: [{field: spec.postBuild.substitute, key: ''}, {field: 'spec.postBuild.substituteFrom[]'}]}]}]
        doubt: &some-variable That needs at least one variable to be loaded.
      - kind: Kustomization
        when: [*substitutes, {field: spec.sourceRef.kind, oneOf: [OCIRepository]}, {none: [{field: 'spec.patches[].patch', like: 'fluxcd\.io(/|~1)substitute'}]}]
        onlyIf: [{with: {kind: OCIRepository, namedBy: spec.sourceRef.name, when: [{field: spec.url, like: /flux-manifests$}]}}]
        doubt: *some-variable
    change: Substitution reaches the examples of variables in Flux's own CRD, and fails the Kustomization that applies it.
    advice: 'Patch the CRD with the annotation `kustomize.toolkit.fluxcd.io/substitute: disabled`.'
  - id: openapi-hides-built-ins
    release: 2.9.0
    mendedIn: 2.9.1
    source: fluxcd/kustomize-controller/pull/1697
    effect: changes
    affects: [{file: *kustomization-file, mentions: openapi, when: [{field: openapi.path}]}]
    change: A custom `openapi` schema replaces that of Kubernetes' own kinds, so patches overwrite their lists instead of merging.
    advice: Go to Flux 2.9.2 or later.
  - id: sops-ini
    release: 2.9.0
    mendedIn: 2.9.1
    source: fluxcd/kustomize-controller/pull/1699
    effect: breaks
    affects:
      - file: *kustomization-file
        mentions: .ini
        when: [{field: 'secretGenerator[].files[]', like: '\.ini(=|$)'}]
        onlyIf: *decrypting
        doubt: Check whether the file is encrypted.
    change: SOPS cannot decrypt an INI file.
    advice: *skip-it
  - id: cli-builds-in-memory
    release: 2.9.0
    mendedIn: 2.9.1
    source: fluxcd/flux2/commit/1f9c1ed2
    affects: [{mentions: 'flux ', text: 'flux (build|diff) (kustomization|ks) (\\\r?\n|[^\n;|&])*', when: [{unlike: --in-memory-build}], once: true}]
    change: '`flux build` and `flux diff` of such a release build in memory, which upstream took back as a breaking change.'
    advice: Pass `--in-memory-build=false`.
  - id: openapi-from-url
    release: 2.9.1
    mendedIn: 2.9.2
    source: fluxcd/kustomize-controller/pull/1703
    effect: breaks
    affects: [{file: *kustomization-file, mentions: openapi, when: [{field: openapi.path, like: *url}]}]
    change: A build fails if its `openapi` schema is at a URL.
    advice: Copy the schema into the repository.
