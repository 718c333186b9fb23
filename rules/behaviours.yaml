# What changes with a Flux release although the schema does not. docs/catalog.md describes the format.
version: 1

behaviours:
  - id: strict-chart-versions
    release: 0.9.0
    source: fluxcd/source-controller/blob/v0.9.0/CHANGELOG.md
    kinds: [HelmRelease]
    change: Chart versions must be strict semver.
    advice: Correct `version` in each Chart.yaml that is read from Git or a bucket.
  - id: sops-key-suffix
    release: 0.12.0
    source: fluxcd/kustomize-controller/blob/v0.11.0/CHANGELOG.md
    effect: note
    affects: [{kind: Kustomization, when: [{field: spec.decryption.secretRef}]}]
    change: Keys in a SOPS decryption Secret are read only if their names end in .asc or .agekey.
    advice: Rename the keys.
  - id: kustomize-4
    release: 0.15.0
    source: fluxcd/kustomize-controller/blob/v0.13.0/CHANGELOG.md
    kinds: [Kustomization]
    change: Kustomize 4 no longer accepts archives under `resources`.
    advice: Unpack such archives into the repository.
  - id: helm-waits-for-jobs
    release: 0.15.0
    source: fluxcd/helm-controller/blob/v0.11.0/CHANGELOG.md
    kinds: [HelmRelease]
    change: Helm waits for Jobs to finish.
    advice: 'Set `disableWaitForJobs: true` where a Job runs longer than the timeout.'
  - id: server-side-apply
    release: 0.18.0
    source: fluxcd/kustomize-controller/blob/v0.15.0/CHANGELOG.md
    kinds: [Kustomization]
    change: Objects are applied server-side, and one without a namespace no longer goes to `default`.
    advice: Give such objects `metadata.namespace`, or their Kustomization `targetNamespace`.
  - id: null-variable
    release: 0.18.0
    source: hmcts/cnp-flux-config/pull/22370
    effect: breaks
    affects: [{kind: Kustomization, when: [{field: spec.postBuild.substitute, key: '', isNull: true}], needsBuild: true}]
    change: Server-side apply refuses a Kustomization with a null under `postBuild.substitute`.
    advice: Write `""` for an empty value.
  - id: default-branch
    release: 0.20.0
    source: fluxcd/source-controller/blob/v0.17.0/CHANGELOG.md
    effect: changes
    affects:
      - kind: GitRepository
        when: [{field: spec.ref.commit}, {field: spec.ref.branch, absent: true}]
        set: {field: spec.ref.branch, value: master, safe: true}
    change: '`ref.branch` no longer defaults to master beside a `ref.commit`.'
    advice: 'State `branch: master`.'
  - id: default-checkout-branch
    release: 0.21.1
    source: fluxcd/image-automation-controller/blob/v0.16.1/config/crd/bases/image.toolkit.fluxcd.io_imageupdateautomations.yaml
    effect: changes
    affects:
      - kind: ImageUpdateAutomation
        when: [{field: spec.git.checkout.ref}, {field: spec.git.checkout.ref.branch, absent: true}]
        set: {field: spec.git.checkout.ref.branch, value: master, safe: true}
    change: '`git.checkout.ref.branch` no longer defaults to master.'
    advice: 'State `branch: master`.'
  - id: helm-size-limits
    release: 0.24.0
    source: fluxcd/source-controller/blob/v0.19.0/CHANGELOG.md
    kinds: [HelmRelease]
    change: A Helm index may be at most 50 MiB, a chart 10 MiB and a file in it 5 MiB.
    advice: Raise the limits with source-controller's `--helm-*-max-size` flags if you need more.
  - id: remote-impersonation
    release: 0.26.0
    source: fluxcd/kustomize-controller/blob/v0.20.0/CHANGELOG.md
    effect: changes
    affects:
      - {kind: Kustomization, when: &impersonates [{field: spec.serviceAccountName}, {field: spec.kubeConfig}]}
      - {kind: HelmRelease, when: *impersonates}
    change: With `kubeConfig`, `serviceAccountName` is impersonated on the remote cluster instead of being ignored.
    advice: Create that account on the remote cluster, or delete the field.
  - id: kubectl-edits-undone
    release: 0.26.0
    source: fluxcd/kustomize-controller/blob/v0.20.0/CHANGELOG.md
    disrupts: true
    kinds: [Kustomization]
    change: Fields that were added with kubectl are removed on the next reconcile.
    advice: Put the edits that you want to keep in Git.
  - id: uninstall-waits
    release: 0.27.0
    source: fluxcd/helm-controller/blob/v0.17.0/CHANGELOG.md
    kinds: [HelmRelease]
    change: Uninstalling a Helm release waits for its objects to go.
    advice: 'Set `uninstall.disableWait: true` to keep the old behaviour.'
  - id: kubeconfig-restrictions
    release: 0.29.0
    source: fluxcd/kustomize-controller/blob/v0.23.0/CHANGELOG.md
    effect: note
    affects:
      - {kind: Kustomization, when: [{field: spec.kubeConfig}]}
      - {kind: HelmRelease, when: [{field: spec.kubeConfig}]}
    change: A kubeconfig may not name files, and needs a controller flag for `exec` or insecure TLS.
    advice: Put the credentials in the kubeconfig itself.
  - id: storage-address
    release: 0.29.0
    source: fluxcd/source-controller/blob/v0.24.0/CHANGELOG.md
    change: source-controller no longer adds its namespace to the address that it advertises.
    advice: If you override `--storage-adv-addr`, keep `$(RUNTIME_NAMESPACE)` in it.
  - id: force-push
    release: 0.37.0
    source: fluxcd/image-automation-controller/blob/v0.27.0/CHANGELOG.md
    effect: changes
    affects: [{kind: ImageUpdateAutomation, when: [{field: spec.git.push.branch}]}]
    unlessGate: {controller: image-automation-controller, gate: GitForcePushBranch, value: false}
    change: Image automation force-pushes to its push branch.
    advice: Commit nothing else to that branch, or set the gate `GitForcePushBranch=false` with the upgrade.
  - id: ssh-user
    release: 0.39.0
    source: fluxcd/source-controller/blob/v0.34.0/CHANGELOG.md
    effect: changes
    affects: [{kind: GitRepository, when: [{field: spec.url, like: '^ssh://[^@]*$'}]}]
    change: The SSH user is taken from the URL, not from the Secret.
    advice: Write the user into the URL, as in ssh://git@host/path.
  - id: revision-format
    release: 0.40.0
    source: fluxcd/source-controller/blob/v0.35.0/CHANGELOG.md
    change: Revisions read `main@sha1:<commit>` instead of `main/<commit>`.
    advice: Update scripts and Alert patterns that parse them.
  - id: kustomize-5
    release: 2.0.0-rc.4
    source: fluxcd/kustomize-controller/pull/850
    kinds: [Kustomization]
    change: Builds use Kustomize 5.
    advice: Build your overlays with both versions and compare.
  - id: tls-in-secret-ref
    release: 2.1.0
    source: fluxcd/source-controller/pull/1160
    effect: note
    lasting: true
    affects: [{kind: HelmRepository, when: [{field: spec.secretRef}], secretHas: [caFile, certFile, keyFile]}]
    change: TLS keys in a HelmRepository's `secretRef` are deprecated, though they still work.
    advice: In one commit, rename them to ca.crt, tls.crt and tls.key and name the Secret in `certSecretRef`. Half of that change loses TLS.
  - id: cert-secret-type
    release: 2.1.0
    until: 2.7.0
    source: fluxcd/source-controller/pull/1194
    effect: breaks
    affects:
      - kind: OCIRepository
        when: [{field: spec.certSecretRef}]
        onlyIf: [{with: {kind: Secret, namedBy: spec.certSecretRef.name, when: [{field: type, unlike: '^(Opaque|kubernetes\.io/tls|)$'}]}}]
    change: The Secret of `certSecretRef` must be of type Opaque or kubernetes.io/tls.
    advice: Put the certificates in a Secret of their own.
  - id: cert-secret-keys
    release: 2.1.0
    source: fluxcd/image-reflector-controller/pull/434
    lasting: true
    affects:
      - {kind: OCIRepository, when: &has-certs [{field: spec.certSecretRef}], secretNamedBy: spec.certSecretRef.name, secretHas: &old-keys [caFile, certFile, keyFile]}
      - {kind: ImageRepository, when: *has-certs, secretNamedBy: spec.certSecretRef.name, secretHas: *old-keys}
      - {kind: Provider, when: *has-certs, secretNamedBy: spec.certSecretRef.name, secretHas: *old-keys}
    change: The keys caFile, certFile and keyFile in the Secret of `certSecretRef` are deprecated.
    advice: Rename them to ca.crt, tls.crt and tls.key.
  - id: health-fails-fast
    release: 2.1.0
    source: fluxcd/kustomize-controller/pull/933
    affects: [{kind: Kustomization, when: [{any: [{field: spec.wait, oneOf: [true]}, {field: 'spec.healthChecks[]'}]}], once: true}]
    unlessGate: {controller: kustomize-controller, gate: DisableFailFastBehavior, value: true}
    change: A health check fails as soon as a rollout stalls, instead of at its timeout.
    advice: Raise `progressDeadlineSeconds` of slow Deployments, or set the gate `DisableFailFastBehavior=true` with the upgrade.
  - id: apply-policies
    release: 2.1.0
    source: fluxcd/kustomize-controller/pull/943
    effect: changes
    affects:
      - mentions: kustomize.toolkit.fluxcd.io/ssa
        when: [{field: metadata.annotations, key: '^kustomize\.toolkit\.fluxcd\.io/ssa$', like: '(?i)^(IfNotPresent|Ignore)$'}]
        onlyIf: [notFromChart]
    change: The `ssa` policies IfNotPresent and Ignore take effect, so Flux stops updating this object.
    advice: Delete the annotation if Git must go on deciding.
  - id: git-ca-key
    release: 2.1.0
    source: fluxcd/source-controller/pull/1194
    affects: [{kind: GitRepository, when: [{field: spec.secretRef}, {field: spec.url, like: '^https:'}], secretHas: [ca.crt]}]
    change: The key ca.crt in a GitRepository's Secret is read, and wins over caFile.
    advice: Check that it holds the Git server's authority.
  - id: force-on-webhook-refusal
    release: 2.1.0
    source: fluxcd/kustomize-controller/pull/932
    affects: [{kind: Kustomization, when: [{field: spec.force, oneOf: [true]}], once: true}]
    change: '`force` also deletes and makes anew an object whose change a webhook or a CEL rule refuses as immutable.'
    advice: Keep custom resources that hold data out of such a Kustomization.
  - id: push-event-wording
    release: 2.1.0
    source: fluxcd/image-automation-controller/commit/68ad71b1
    effect: changes
    lasting: true
    kinds: [ImageUpdateAutomation]
    partly: true
    affects:
      - kind: Alert
        when:
          - any:
              - {field: 'spec.inclusionList[]', like: &old-push-event 'Committed and pushed|pushed change'}
              - {field: 'spec.exclusionList[]', like: *old-push-event}
    change: The event of an automated push no longer reads `Committed and pushed change`.
    advice: Let Alert patterns and tools that parse it match `pushed commit`.
  - id: bucket-lookup
    release: 2.1.1
    source: fluxcd/source-controller/pull/1222
    affects: [{kind: Bucket, when: [{field: spec.endpoint}, {field: spec.provider, oneOf: [generic, aws], orAbsent: true}]}]
    change: An S3 bucket is addressed by host name where its service supports that, no longer always by path.
    advice: Let proxies and egress rules admit BUCKET.ENDPOINT.
  - id: oci-symlinks
    release: 2.1.2
    source: fluxcd/source-controller/pull/1246
    kinds: [OCIRepository]
    change: Symbolic links in an OCI artifact are left out instead of failing it.
    advice: Push the files themselves.
  - id: components-after-generators
    release: 2.2.0
    source: fluxcd/kustomize-controller/pull/1021
    kinds: [Kustomization]
    partly: true
    affects:
      - file: '^(kustomization\.ya?ml|Kustomization)$'
        mentions: components
        when: [{field: 'components[]'}, {any: [{field: 'configMapGenerator[]'}, {field: 'secretGenerator[]'}]}]
    change: Kustomize 5.3 applies components after generators.
    advice: Build overlays that use both and compare.
  - id: helm-history
    release: 2.2.0
    source: fluxcd/helm-controller/pull/738
    effect: changes
    disrupts: true
    kinds: [HelmRelease]
    partly: true
    affects:
      - kind: HelmRelease
        when: [{field: spec.storageNamespace}, {field: spec.targetNamespace, absent: true}]
        doubt: The upgrade alone does that if `helm list` shows the release outside the HelmRelease's namespace.
    change: Changing `releaseName`, `targetNamespace`, `storageNamespace` or the chart's name uninstalls the old release, and Helm keeps 5 revisions instead of 10.
    advice: 'Leave those four alone during the upgrade, and set `maxHistory: 10` to keep the old depth.'
  - id: static-objects
    release: 2.2.0
    source: fluxcd/notification-controller/pull/540
    kinds: [Alert, Provider, HelmRepository]
    partly: true
    affects: [{kind: HelmRepository, when: [{field: spec.type, oneOf: [oci]}], once: true}]
    change: Alerts, Providers and OCI HelmRepositories have no status.
    advice: Stop waiting for them to become Ready.
  - id: static-objects-awaited
    release: 2.2.0
    source: fluxcd/source-controller/blob/v1.2.2/internal/controller/helmrepository_controller.go
    effect: changes
    lasting: true
    affects:
      - mentions: condition=
        text: &kubectl-wait 'kubectl [^\n;|&]*wait (\\\r?\n|[^\n;|&])*'
        when: [&for-ready {like: '(?i)condition=.?ready'}, {like: '(?i)[ ,]helmrepo(sitory|sitories)?[ ./,]'}]
        onlyIf: [{with: {kind: HelmRepository, when: [{field: spec.type, oneOf: [oci]}]}}]
        doubt: Check whether it waits for one of type oci.
      - mentions: condition=
        text: *kubectl-wait
        when: [*for-ready, {like: '(?i)[ ,](alert|provider)s?(\.notification|[/,])'}]
        onlyIf: [{with: {kind: Alert}}]
        doubt: Check that the kind is Flux's.
    change: An Alert, a Provider or an OCI HelmRepository never becomes Ready, so `kubectl wait` for that times out.
    advice: Wait for the HelmRelease that uses the repository, and not at all for the other two.
  - id: helm-status-halfway
    release: 2.2.0
    source: fluxcd/flux2/issues/4524
    effect: changes
    kinds: [HelmRelease]
    partly: true
    affects: [{kind: HelmRelease, when: [{field: 'spec.dependsOn[]'}], once: true}]
    change: A HelmRelease can keep its old status after the upgrade, and those that depend on it then wait although it shows as Ready.
    advice: Afterwards run `flux reconcile helmrelease NAME --force` for each whose message names no release and chart.
  - id: helm-unlocks
    release: 2.2.0
    source: fluxcd/helm-controller/pull/738
    kinds: [HelmRelease]
    change: A Helm release that is pending is marked as failed and tried again, and enabling tests runs them at once.
    advice: Suspend a HelmRelease while you run helm on its release by hand.
  - id: helm-metrics
    release: 2.2.0
    until: 2.5.0
    source: fluxcd/helm-controller/blob/v0.37.0/internal/controller/helmrelease_controller.go
    effect: changes
    lasting: true
    kinds: [HelmRelease]
    partly: true
    affects:
      - mentions: gotk_
        text: &object-metric 'gotk_(reconcile_condition|suspend_status)(?-u:\b)(\{[^}\n]*\})?'
        when: [{any: [{like: HelmRelease}, {unlike: 'kind *=~? *\\?.[A-Z]'}]}]
        # A recording rule or kube-state-metrics can bring the name back.
        onlyIf: &not-redefined
          - nowhere: {mentions: _condition, like: '(record: *.?gotk_|name: *.?(gotk_)?)reconcile_condition'}
    change: helm-controller no longer exports gotk_reconcile_condition and gotk_suspend_status.
    advice: Move alerts and dashboards on HelmReleases to kube-state-metrics, or they go quiet.
  - id: forced-job-pods
    release: 2.2.0
    source: fluxcd/kustomize-controller/pull/997
    affects: [{kind: Kustomization, when: [{field: spec.force, oneOf: [true]}], once: true}]
    change: A Job that `force` replaces loses its Pods too.
    advice: Collect their logs elsewhere if you need them.
  - id: install-over-bootstrap
    release: 2.2.0
    source: fluxcd/flux2/commit/0eba9662
    change: '`flux install` refuses a bootstrapped cluster.'
    advice: Upgrade such a cluster through Git.
  - id: status-poller-uncached
    release: 2.2.0
    source: fluxcd/kustomize-controller/pull/1012
    kinds: [Kustomization]
    change: Health checks read each object from the API server instead of a cache.
    advice: Allow for more requests, or set the gate `DisableStatusPollerCache=false`.
  - id: automation-metrics
    release: 2.3.0
    until: 2.5.0
    source: fluxcd/image-automation-controller/pull/647
    effect: changes
    lasting: true
    kinds: [ImageUpdateAutomation]
    partly: true
    affects: [{mentions: gotk_, text: *object-metric, when: [{like: ImageUpdateAutomation}], onlyIf: *not-redefined}]
    change: image-automation-controller no longer exports gotk_reconcile_condition and gotk_suspend_status.
    advice: Move alerts and dashboards on ImageUpdateAutomations to kube-state-metrics, or they go quiet.
  - id: alertmanager-timestamp
    release: 2.3.0
    source: fluxcd/notification-controller/pull/795
    affects: [{kind: Provider, when: [{field: spec.type, oneOf: [alertmanager]}]}]
    change: Alerts for Alertmanager carry their time in `startsAt` instead of the label `timestamp`, so repeats are grouped.
    advice: Take that label out of routes and templates.
  - id: kustomize-5-4
    release: 2.3.0
    source: fluxcd/kustomize-controller/pull/1128
    kinds: [Kustomization]
    change: Builds use Kustomize 5.4 instead of 5.3.
    advice: &compare-builds Build your overlays with both versions and compare.
  - id: go-limits
    release: 2.3.0
    source: fluxcd/flux2/commit/26168b12
    change: Each controller takes GOMEMLIMIT and GOMAXPROCS from the limits of its container `manager`.
    advice: Check patches that rename that container or address its `env` by position.
  - id: monitoring-manifests
    release: 2.3.0
    source: fluxcd/flux2/commit/36adfff9
    effect: changes
    lasting: true
    affects:
      - {mentions: manifests/monitoring, text: 'fluxcd/flux2(\.git)?//?manifests/monitoring\S*', when: [{unlike: 'ref=(v0\.|v2\.[012]\.|[0-9a-f]{7})'}]}
      - kind: Kustomization
        when: [{field: spec.path, like: '^(\./)?manifests/monitoring'}]
        onlyIf: [&from-upstream {with: {kind: GitRepository, namedBy: spec.sourceRef.name, when: [{field: spec.url, like: 'fluxcd/flux2(\.git)?$'}, {field: spec.ref.tag, absent: true}, {field: spec.ref.commit, absent: true}]}}]
    change: The repository fluxcd/flux2 no longer has manifests/monitoring.
    advice: Take the monitoring setup from fluxcd/flux2-monitoring-example.
  - id: kubeconfig-proxy
    release: 2.3.0
    source: fluxcd/pkg/commit/e60b2269
    affects: [{kind: Kustomization, when: [{field: spec.kubeConfig.secretRef}], once: true}]
    change: The `proxy-url` of a kubeconfig is used instead of being ignored.
    advice: Delete it if the controller cannot reach that proxy.
  - id: drift-opt-out-in-cluster
    release: 2.3.0
    source: fluxcd/pkg/commit/4971c858
    affects: [{kind: HelmRelease, when: [{field: spec.driftDetection.mode, oneOf: [enabled, warn]}], once: true}]
    change: Drift detection also skips an object that is marked `helm.toolkit.fluxcd.io/driftDetection=disabled` only in the cluster.
    advice: Take that mark off objects that must be corrected.
  - id: provider-timeout
    release: 2.3.0
    source: fluxcd/notification-controller/pull/757
    affects: [{kind: Provider, when: [{field: spec.timeout}]}]
    change: A Provider's `timeout` is no longer cut to 15 seconds.
    advice: Lower it if a slow endpoint must not hold alerts for so long.
  - id: teams-connector
    release: 2.4.0
    source: fluxcd/notification-controller/pull/920
    effect: note
    lasting: true
    affects: [{kind: Provider, when: [{field: spec.type, oneOf: [msteams]}, {field: spec.address, like: '\.webhook\.office\.com'}]}]
    change: Teams connector addresses are deprecated by Microsoft.
    advice: Use a Workflows address.
  - id: helm-takes-ownership
    release: 2.4.0
    source: fluxcd/helm-controller/pull/1062
    kinds: [HelmRelease]
    change: Helm installs and upgrades take over objects that already exist.
    advice: 'Check that no two releases hold one object. From Flux 2.5, `disableTakeOwnership: true` makes that fail again.'
  - id: target-path-wins
    release: 2.4.0
    source: fluxcd/helm-controller/pull/1060
    effect: changes
    affects:
      - kind: HelmRelease
        when: [{field: 'spec.valuesFrom[].targetPath'}]
        onlyIf: [{pathIn: {field: 'spec.valuesFrom[].targetPath', within: spec.values}}]
    change: An entry of `valuesFrom` with a `targetPath` overrides the same key in `values`, which used to win.
    advice: Delete whichever of the two is not meant.
  - id: uninstall-retried
    release: 2.4.0
    source: fluxcd/helm-controller/pull/1024
    kinds: [HelmRelease]
    change: A failed uninstall is tried again until it succeeds, and the HelmRelease stays until then.
    advice: 'Mend failing delete hooks, or set `uninstall.disableHooks: true`.'
  - id: cli-tls-flags
    release: 2.4.0
    source: fluxcd/flux2/commit/a3dbf31e
    effect: changes
    lasting: true
    affects: [{mentions: flux create secret, text: 'flux create secret (tls|helm|git) (\\\r?\n|[^\n;|&])*--(ca|cert|key)-file'}]
    change: '`flux create secret` no longer has --ca-file, --cert-file and --key-file.'
    advice: Use --ca-crt-file, --tls-crt-file and --tls-key-file.
  - id: object-metrics
    release: 2.5.0
    source: fluxcd/kustomize-controller/pull/1305
    effect: changes
    lasting: true
    partly: true
    affects:
      - {mentions: gotk_, text: *object-metric, onlyIf: *not-redefined}
      # Datadog's names for the two.
      - {mentions: fluxcd.gotk., text: 'fluxcd\.gotk\.(reconcile\.condition|suspend\.status)(?-u:\b)', onlyIf: *not-redefined}
    change: The controllers no longer export gotk_reconcile_condition and gotk_suspend_status.
    advice: Move alerts and dashboards to kube-state-metrics, or they go quiet.
  - id: github-app-needs-provider
    release: 2.5.0
    source: fluxcd/source-controller/pull/1647
    effect: breaks
    affects:
      - kind: GitRepository
        when: [{field: spec.secretRef}, {field: spec.provider, oneOf: [generic], orAbsent: true}]
        secretHas: [githubAppID]
        needsBuild: true
    change: A GitRepository whose Secret has `githubAppID` is refused unless its `provider` is github.
    advice: 'Set `provider: github` with the upgrade, or take the key out of the Secret.'
  - id: receiver-lockdown
    release: 2.5.0
    source: fluxcd/notification-controller/pull/1022
    effect: breaks
    affects:
      - kind: Receiver
        when: [{field: 'spec.resources[].namespace'}]
        onlyIf:
          - differs: {field: 'spec.resources[].namespace', from: metadata.namespace}
          - argument: {controller: notification-controller, like: '^--no-cross-namespace-refs(=true)?$'}
        needsBuild: true
    change: Under `--no-cross-namespace-refs`, a Receiver no longer triggers objects of another namespace.
    advice: Give each namespace its own Receiver.
  - id: event-annotations
    release: 2.5.0
    source: fluxcd/notification-controller/pull/1014
    kinds: [Alert]
    change: An object's annotations under `event.toolkit.fluxcd.io/` are sent with its alerts.
    advice: Keep nothing private in them.
  - id: subchart-crds
    release: 2.5.0
    source: fluxcd/helm-controller/pull/1123
    kinds: [HelmRelease]
    change: The CRDs of a subchart that its condition turns off are no longer applied.
    advice: Install those that you use in another way.
  - id: more-files-decrypted
    release: 2.5.0
    source: fluxcd/kustomize-controller/pull/1286
    affects: [{kind: Kustomization, when: [{field: spec.decryption}], once: true}]
    change: SOPS also decrypts patch files and the generator inputs of components, before the build.
    advice: Check that the Kustomization has the key for each such file that is encrypted.
  - id: kustomize-5-6
    release: 2.5.0
    source: fluxcd/kustomize-controller/blob/v1.5.0/CHANGELOG.md
    kinds: [Kustomization]
    change: Builds use Kustomize 5.6 instead of 5.4.
    advice: *compare-builds
  - id: encrypted-patch
    release: 2.5.0
    source: fluxcd/kustomize-controller/issues/1371
    effect: changes
    affects:
      - file: '^(kustomization\.ya?ml|Kustomization)$'
        mentions: patches
        when: [{field: patches}]
        onlyIf: [{appliedBy: [{field: spec.decryption.provider, oneOf: [sops]}]}, {fileAt: {field: 'patches[].path', like: '(?m)^sops:'}}]
        doubt: Check the object that it patches.
    change: An encrypted patch is decrypted before the build, so the build fails if the object that it patches is encrypted too.
    advice: Leave that object unencrypted, with its secret values in the patch alone.
  - id: provider-mismatch
    release: 2.6.0
    source: fluxcd/source-controller/pull/1790
    effect: breaks
    affects:
      - kind: OCIRepository
        when:
          - &aws {field: spec.provider, oneOf: [aws]}
          - {field: spec.url, unlike: &aws-hosts '^(oci://)?(\d+\.dkr[.-]ecr|public\.ecr\.aws(/|$))'}
          - &no-secret {field: spec.secretRef, absent: true}
        onlyIf:
          - &no-pull-secret {without: {kind: ServiceAccount, namedBy: spec.serviceAccountName, when: [{field: 'imagePullSecrets[]'}]}}
        delete: spec.provider
      - kind: OCIRepository
        when:
          - &azure {field: spec.provider, oneOf: [azure]}
          - {field: spec.url, unlike: &azure-hosts '^(oci://)?[^/]+\.azurecr\.[a-z]+(/|$)'}
          - *no-secret
        onlyIf: [*no-pull-secret]
        delete: spec.provider
      - kind: OCIRepository
        when:
          - &gcp {field: spec.provider, oneOf: [gcp]}
          - {field: spec.url, unlike: &gcp-hosts '^(oci://)?([^/]*(gcr\.io|docker\.pkg\.dev)|docker\.s3nsregistry\.fr)(/|$)'}
          - *no-secret
        onlyIf: [*no-pull-secret]
        delete: spec.provider
      - {kind: HelmRepository, when: [*aws, &oci {field: spec.type, oneOf: [oci]}, {field: spec.url, unlike: *aws-hosts}, *no-secret], delete: spec.provider}
      - {kind: HelmRepository, when: [*azure, *oci, {field: spec.url, unlike: *azure-hosts}, *no-secret], delete: spec.provider}
      - {kind: HelmRepository, when: [*gcp, *oci, {field: spec.url, unlike: *gcp-hosts}, *no-secret], delete: spec.provider}
      - {kind: ImageRepository, when: [*aws, &not-aws {field: spec.image, unlike: *aws-hosts}, *no-secret], delete: spec.provider}
      - {kind: ImageRepository, when: [*azure, &not-azure {field: spec.image, unlike: *azure-hosts}, *no-secret], delete: spec.provider}
      - {kind: ImageRepository, when: [*gcp, &not-gcp {field: spec.image, unlike: *gcp-hosts}, *no-secret], delete: spec.provider}
    change: A cloud `provider` that does not fit the registry's host is an error instead of being ignored.
    advice: Delete `provider` for a public registry or one that is read with a pull secret.
  - id: object-level-identity
    release: 2.6.0
    source: fluxcd/source-controller/pull/1790
    until: 2.10.0
    effect: breaks
    affects:
      - kind: OCIRepository
        when: [&account {field: spec.serviceAccountName}, &cloud {field: spec.provider, oneOf: [aws, azure, gcp]}, *no-secret]
        onlyIf: [*no-pull-secret, noOperatorIdentity]
    unlessGate: {controller: source-controller, gate: ObjectLevelWorkloadIdentity, value: true}
    change: &identity-change A cloud `provider` together with `serviceAccountName` asks for the object's own workload identity, which needs a gate.
    advice: &identity-advice Set the gate `ObjectLevelWorkloadIdentity=true` with the upgrade, or delete one of the two fields.
  - id: object-level-identity-images
    release: 2.6.0
    source: fluxcd/image-reflector-controller/pull/760
    until: 2.10.0
    effect: breaks
    affects: [{kind: ImageRepository, when: [*account, *cloud], onlyIf: [noOperatorIdentity]}]
    unlessGate: {controller: image-reflector-controller, gate: ObjectLevelWorkloadIdentity, value: true}
    change: *identity-change
    advice: *identity-advice
  - id: github-provider-password
    release: 2.6.0
    source: fluxcd/source-controller/blob/v1.6.0/internal/controller/gitrepository_controller.go
    effect: breaks
    affects: [{kind: GitRepository, when: [{field: spec.provider, oneOf: [github]}], secretLacks: [githubAppPrivateKey]}]
    change: '`provider: github` always logs in as a GitHub App, and no longer uses a password or token in its Secret.'
    advice: Delete `provider` unless the Secret holds an App's key.
  - id: git-client-certificate
    release: 2.6.0
    source: fluxcd/source-controller/pull/1778
    affects: [{kind: GitRepository, when: [{field: spec.secretRef}, {field: spec.url, like: '^https:'}], secretHas: [tls.crt]}]
    change: The keys tls.crt and tls.key in a GitRepository's Secret are presented as a client certificate.
    advice: Take them out if the server should not see one.
  - id: markers-in-kustomization
    release: 2.6.0
    source: fluxcd/image-automation-controller/pull/864
    effect: changes
    affects: [{mentions: $imagepolicy, file: ^Kustomization$}]
    change: Image automation also follows the markers in a file named Kustomization.
    advice: Delete the markers that are not meant to act.
  - id: cli-get-exit-code
    release: 2.6.0
    source: fluxcd/flux2/commit/392a33d4
    change: '`flux get` exits with an error when it finds no object.'
    advice: Allow for that in scripts.
  - id: suspended-without-events
    release: 2.6.0
    source: fluxcd/kustomize-controller/pull/1396
    kinds: [Alert]
    change: A suspended Kustomization no longer reports a finished reconciliation when its source changes.
    advice: Do not wait for its commit status.
  - id: provider-before-secret
    release: 2.7.0
    source: fluxcd/image-reflector-controller/blob/v1.0.0/internal/registry/options.go
    effect: breaks
    affects:
      - {kind: ImageRepository, when: [*aws, *not-aws, &secret {field: spec.secretRef}], delete: spec.provider}
      - {kind: ImageRepository, when: [*azure, *not-azure, *secret], delete: spec.provider}
      - {kind: ImageRepository, when: [*gcp, *not-gcp, *secret], delete: spec.provider}
    change: An ImageRepository's `provider` comes before its `secretRef`, so one that does not fit the registry's host is an error.
    advice: Delete `provider`, so that the pull secret is still used.
  - id: commit-template-data
    release: 2.7.0
    source: fluxcd/image-automation-controller/pull/931
    rule: commit-template
    change: Commit templates lose `.Updated` and `.Changed.ImageResult`, under every API version.
    advice: Rewrite them with `.Changed.Changes`, `.Changed.FileChanges` and `.Changed.Objects`, which exist from Flux 2.3.
  - id: config-watch-rbac
    release: 2.7.0
    source: fluxcd/kustomize-controller/pull/1486
    effect: breaks
    kinds: [Kustomization, HelmRelease, Receiver]
    partly: true
    affects:
      - mentions: -controller
        when:
          - {field: spec.template.spec.serviceAccountName}
          - {field: 'spec.template.spec.containers[].image', like: '/(kustomize|helm|notification)-controller[:@]'}
          - {none: [{field: 'spec.template.spec.containers[].args[]', like: DisableConfigWatchers=true}]}
        onlyIf: [{denied: {verb: watch, resource: secrets}}]
        doubt: No binding in the scanned files allows that.
    change: kustomize-, helm- and notification-controller list and watch Secrets, and the first two ConfigMaps, and do not start where RBAC forbids it.
    advice: If you restricted Flux's roles, grant `list` and `watch` on both, or from Flux 2.7.4 set the gate `DisableConfigWatchers=true`.
  - id: half-a-login
    release: 2.7.0
    source: fluxcd/notification-controller/pull/1139
    effect: changes
    affects:
      - {kind: Provider, when: [{field: spec.secretRef}], secretHas: [username], secretLacks: [password]}
      - {kind: Provider, when: [{field: spec.secretRef}], secretHas: [password], secretLacks: [username]}
    change: If a Provider's Secret has only one of `username` and `password`, its login keys are not read, `token` included.
    advice: Give both or neither. A token belongs under `token`, and a display name in `spec.username`.
  - id: checkout-ref-name
    release: 2.7.0
    source: fluxcd/image-automation-controller/pull/973
    effect: changes
    affects: [{kind: ImageUpdateAutomation, when: [{field: spec.git.checkout.ref.name}]}]
    change: Image automation checks out `ref.name`, which it used to ignore.
    advice: Check that it names the branch to start from.
  - id: values-schema-validator
    release: 2.7.0
    source: helm/helm/issues/31170
    kinds: [HelmRelease]
    change: Helm 3.19 checks values with a stricter validator, which loads every `$ref` of a chart's schema.
    advice: 'For a chart that then fails, set `disableSchemaValidation: true` under `install` and `upgrade`.'
  - id: kustomize-5-7
    release: 2.7.0
    source: fluxcd/kustomize-controller/pull/1470
    kinds: [Kustomization]
    change: Builds use Kustomize 5.7 instead of 5.6.
    advice: *compare-builds
  - id: credential-sync-manifests
    release: 2.7.0
    source: fluxcd/flux2/pull/5347
    effect: changes
    lasting: true
    affects:
      - {mentions: manifests/integrations, text: 'fluxcd/flux2(\.git)?//?manifests/integrations\S*', when: [{unlike: 'ref=(v0\.|v2\.[0-6]\.|[0-9a-f]{7})'}]}
      - {kind: Kustomization, when: [{field: spec.path, like: '^(\./)?manifests/integrations'}], onlyIf: [*from-upstream]}
    change: The repository fluxcd/flux2 no longer has the credential sync jobs of manifests/integrations.
    advice: Log in with `provider`, or pin the reference to v2.6.4.
  - id: go-clients-beta-1
    release: 2.7.0
    source: fluxcd/helm-controller/pull/1280
    effect: changes
    lasting: true
    affects: [{file: '\.go$', mentions: github.com/fluxcd/, text: '"github\.com/fluxcd/((source|kustomize|notification|image-[a-z]+)-controller/api/v1beta1|helm-controller/api/v2beta1)"'}]
    change: A Go client that is built on a controller's v1beta1 or v2beta1 package asks for a version that is no longer served.
    advice: Import the newest API package of that controller.
  - id: cert-secret-without-certificate
    release: 2.7.0
    source: fluxcd/source-controller/pull/1851
    effect: breaks
    affects:
      - kind: OCIRepository
        when: *has-certs
        onlyIf:
          - with:
              kind: Secret
              namedBy: spec.certSecretRef.name
              when:
                - any: [{field: data, key: ''}, {field: stringData, key: ''}]
                - none: [{field: data, key: &tls-keys '^(ca\.crt|tls\.crt|caFile|certFile)$'}, {field: stringData, key: *tls-keys}]
        doubt: Something else may add one to that Secret.
    change: A Secret of `certSecretRef` without a certificate under ca.crt or tls.crt is an error instead of being ignored.
    advice: Rename its keys, or delete `certSecretRef`.
  - id: classes-applied-first
    release: 2.7.0
    source: fluxcd/kustomize-controller/pull/1484
    kinds: [Kustomization]
    change: ClusterRoles are applied with the CRDs and Namespaces, and then each kind that ends in Class, before all other objects.
    advice: Move such a class to a later Kustomization if it cannot become ready alone.
  - id: latest-image-status
    possibleFrom: 2.6.0
    release: 2.7.0
    source: fluxcd/image-reflector-controller/pull/803
    effect: changes
    lasting: true
    affects:
      - mentions: latestImage
        text: '(?i:image-?pol|imgpol)[[:ascii:]]{0,600}?status(\.|.?, *.?|\s+- )latestImage(?-u:\b)'
        # The column of Flux's own CRD.
        when: [{unlike: 'jsonPath: \.status\.latestImage$'}]
    change: An ImagePolicy no longer has `status.latestImage`, so scripts and metrics that read it get nothing.
    advice: Read `status.latestRef.name` and `.tag`, which exist from Flux 2.6.
  - id: image-columns
    release: 2.7.0
    source: fluxcd/image-reflector-controller/pull/787
    kinds: [ImagePolicy, ImageRepository]
    change: '`kubectl get` prints other columns for ImagePolicies and ImageRepositories.'
    advice: Let scripts read fields with `-o jsonpath`.
  - id: go-processors
    release: 2.7.0
    source: fluxcd/flux2/commit/0573138e
    change: The controllers lose the variable GOMAXPROCS, so GOMEMLIMIT moves up in their `env`.
    advice: Check patches that address `env` by position.
  - id: helm-4
    release: 2.8.0
    source: fluxcd/helm-controller/pull/1383
    kinds: [HelmRelease]
    effect: note
    affects: [{kind: HelmRelease, when: [{field: spec}, {field: spec.waitStrategy, absent: true}], once: true}]
    unlessGate: &helm-3 {controller: helm-controller, gate: UseHelm3Defaults, value: true}
    change: Helm 4 judges readiness with kstatus for every release, and installs new releases server-side. Existing ones stay client-side.
    advice: To keep Helm 3's ways, set the gate `UseHelm3Defaults=true` with the upgrade, not before it.
  - id: helm-force
    release: 2.8.0
    source: fluxcd/helm-controller/pull/1456
    effect: changes
    affects: [{kind: HelmRelease, when: [{field: spec.upgrade.force, oneOf: [true]}, {field: spec.upgrade.serverSideApply, unlike: ^disabled$, orAbsent: true}]}]
    unlessGate: *helm-3
    change: '`upgrade.force` is ignored under server-side apply: for new installs and with `serverSideApply: enabled`. Existing releases stay client-side and keep it.'
    advice: 'If a reinstall must keep replacing objects, set `install.serverSideApply: false` and `upgrade.serverSideApply: disabled` once the upgrade is done.'
  - id: legacy-helm-state
    release: 2.8.0
    source: fluxcd/helm-controller/pull/1396
    kinds: [HelmRelease]
    onlyFromBefore: 2.2.0
    change: helm-controller no longer adopts release state written before Flux 2.2.
    advice: Let every HelmRelease, suspended ones too, reconcile once on Flux 2.2 to 2.7.
  - id: kustomize-5-8
    release: 2.8.0
    source: fluxcd/kustomize-controller/blob/v1.8.0/CHANGELOG.md
    kinds: [Kustomization]
    change: Builds use Kustomize 5.8 instead of 5.7.
    advice: *compare-builds
  - id: go-clients-beta-2
    release: 2.8.0
    source: fluxcd/helm-controller/pull/1404
    effect: changes
    lasting: true
    affects: [{file: '\.go$', mentions: github.com/fluxcd/, text: '"github\.com/fluxcd/((source|kustomize)-controller/api/v1beta2|helm-controller/api/v2beta2)"'}]
    change: A Go client that is built on the beta 2 package of source-, kustomize- or helm-controller asks for a version that is no longer served.
    advice: Import the newest API package of that controller.
  - id: finished-jobs-healthy
    release: 2.8.0
    source: fluxcd/kustomize-controller/pull/1578
    affects: [{mentions: ttlSecondsAfterFinished, when: [{field: spec.ttlSecondsAfterFinished}, {field: kind, oneOf: [Job]}], once: true}]
    change: A Job that its TTL has removed counts as healthy, whether or not it succeeded.
    advice: Give a Job whose result matters a TTL longer than the health check's timeout.
  - id: proxy-schemes
    release: 2.8.0
    source: fluxcd/pkg/commit/8a1b9500
    effect: breaks
    affects:
      - kind: GitRepository
        when: &proxied [{field: spec.proxySecretRef}]
        onlyIf: &socks5h
          - with:
              kind: Secret
              namedBy: spec.proxySecretRef.name
              # The second is the same word in base64.
              when: [{any: [{field: stringData.address, like: '^socks5h:'}, {field: data.address, like: ^c29ja3M1aD}]}]
      - {kind: OCIRepository, when: *proxied, onlyIf: *socks5h}
      - {kind: Bucket, when: *proxied, onlyIf: *socks5h}
      - {kind: ImageRepository, when: *proxied, onlyIf: *socks5h}
      - {kind: Provider, when: *proxied, onlyIf: *socks5h}
    change: The address in the Secret of `proxySecretRef` must start with http, https or socks5.
    advice: Write socks5 for socks5h.
  - id: helm-fails-fast
    release: 2.8.0
    source: fluxcd/helm-controller/blob/v1.5.0/internal/action/wait.go
    affects:
      - kind: HelmRelease
        when:
          - any:
              - {field: spec.timeout, like: &over-ten-minutes '^([1-9][0-9]*h|(1[1-9]|[2-9][0-9]|[0-9]{3,})m)'}
              - {field: spec.install.timeout, like: *over-ten-minutes}
              - {field: spec.upgrade.timeout, like: *over-ten-minutes}
          - {field: spec.waitStrategy, absent: true}
        once: true
    unlessGate: *helm-3
    change: A Helm release fails as soon as a Deployment passes its progress deadline, by default 10 minutes, however long its `timeout`.
    advice: Raise `progressDeadlineSeconds` of slow Deployments, or order the releases with `dependsOn`.
  - id: webhooks-before-resources
    release: 2.8.0
    source: helm/helm/commit/9b636902
    kinds: [HelmRelease]
    change: Helm 4 installs a chart's webhook configurations before its custom resources, which fail if the webhook is not up yet.
    advice: 'Give such a webhook `failurePolicy: Ignore`, or move those resources to a later release.'
  - id: acr-token-scope
    release: 2.8.2
    source: fluxcd/source-controller/blob/v1.8.1/CHANGELOG.md
    affects:
      - {kind: OCIRepository, when: [*azure], once: true}
      - {kind: HelmRepository, when: [*azure], once: true}
      - {kind: ImageRepository, when: [*azure], once: true}
    change: The login to Azure Container Registry asks for a token of the registry's own scope.
    advice: Check conditional access policies that name the old scope.
  - id: azure-blob-prefix
    release: 2.8.5
    source: fluxcd/source-controller/pull/2014
    effect: changes
    affects: [{kind: Bucket, when: [{field: spec.prefix}, *azure]}]
    change: An Azure Bucket honours `prefix`, so files outside it leave the artifact, and their objects may be pruned.
    advice: Delete `prefix` if anything outside it is in use.
  - id: crds-directory
    release: 2.8.8
    source: fluxcd/helm-controller/pull/1496
    kinds: [HelmRelease]
    change: Objects in a chart's crds/ that are no CRDs are no longer applied.
    advice: Move them to templates/.
  - id: semver-build-tags
    release: 2.8.8
    source: fluxcd/source-controller/pull/2051
    affects: [{kind: OCIRepository, when: [{field: spec.ref.semver}, {field: spec.layerSelector.mediaType, like: helm}], once: true}]
    change: A `semver` range on a chart also considers tags with build metadata, written with `_`.
    advice: Exclude them with `semverFilter` if they must not be picked.
  - id: artifact-fetch-timeout
    release: 2.8.8
    source: fluxcd/helm-controller/pull/1497
    kinds: [HelmRelease]
    change: Fetching a chart from source-controller has a time limit.
    advice: Raise `--http-timeout` if large charts need more.
  - id: post-render-hooks
    release: 2.9.0
    source: fluxcd/helm-controller/pull/1470
    effect: note
    affects: [{kind: HelmRelease, when: [{field: spec.postRenderers}, {field: spec.postRenderStrategy, absent: true}], onlyIf: [notRendered]}]
    unlessGate: *helm-3
    change: Post-renderers also receive the chart's hooks.
    advice: 'If a patch must not touch hooks, set `postRenderStrategy: nohooks` with the upgrade; Flux 2.8 refuses that field. The gate `UseHelm3Defaults=true` can be set beforehand on 2.8.'
  - id: strict-substitution
    release: 2.9.0
    source: fluxcd/kustomize-controller/pull/1671
    rule: undefined-variable
    change: A `${VARIABLE}` with no value and no default fails its Kustomization instead of becoming empty.
    advice: Define it, give it a default, escape it as `$${VARIABLE}`, or set the gate `StrictPostBuildSubstitutions=false`.
  - id: gcr-receiver
    release: 2.9.0
    source: fluxcd/notification-controller/pull/1298
    effect: breaks
    lasting: true
    affects: [{kind: Receiver, when: [{field: spec.type, oneOf: [gcr]}], secretLacks: [email, audience]}]
    change: A Receiver of type gcr needs the keys `email` and `audience` in its Secret.
    advice: Add both. Flux reads them from 2.8.5.
  - id: failed-prunes-kept
    release: 2.9.0
    source: fluxcd/kustomize-controller/pull/1665
    kinds: [Kustomization]
    change: An object that could not be pruned stays in the inventory, and its deletion is tried again.
    advice: 'Annotate what must stay with `kustomize.toolkit.fluxcd.io/prune: disabled`.'
  - id: copy-excludes
    release: 2.9.0
    source: fluxcd/source-watcher/pull/334
    effect: changes
    affects: [{kind: ArtifactGenerator, when: [{field: 'spec.artifacts[].copy[].exclude[]', like: '^[^*].*/'}]}]
    change: An `exclude` pattern also matches relative to the fixed start of `from`, so it may leave out more files.
    advice: Compare the artifact's files after the upgrade.
  - id: watcher-shards
    release: 2.9.0
    source: fluxcd/source-watcher/pull/353
    effect: changes
    affects: [{argumentOf: source-watcher, when: [{like: ^--watch-label-selector=}]}]
    change: source-watcher honours `--watch-label-selector`, and leaves other ArtifactGenerators alone.
    advice: Check that some shard selects each of them.
  - id: watcher-in-install-yaml
    release: 2.9.0
    source: fluxcd/flux2/commit/626bb58a
    change: A release's install.yaml also runs source-watcher.
    advice: If you install from that file, mirror its image too or patch it out.
  - id: go-clients-last-betas
    release: 2.9.0
    source: fluxcd/notification-controller/pull/1327
    effect: changes
    lasting: true
    affects: [{file: '\.go$', mentions: github.com/fluxcd/, text: '"github\.com/fluxcd/((notification|image-[a-z]+)-controller/api/v1beta2)"'}]
    change: A Go client that is built on the v1beta2 package of the notification or image controllers asks for a version that is no longer served.
    advice: Import the newest API package of that controller.
  - id: images-merge
    release: 2.9.3
    source: fluxcd/kustomize-controller/pull/1714
    effect: note
    affects: [{kind: Kustomization, when: [{field: spec.images}]}]
    change: An entry of `spec.images` is merged with the same image's entry in kustomization.yaml instead of replacing it.
    advice: Where both name one image, check which name and tag result.
  - id: blank-lines-kept
    release: 2.9.3
    source: fluxcd/helm-controller/pull/1545
    kinds: [HelmRelease]
    change: Empty lines in rendered charts are no longer lost, so the next Helm upgrade may change ConfigMaps and Secrets.
    advice: Expect workloads that watch them to restart.
  - id: untested-releases
    release: 2.9.3
    source: fluxcd/helm-controller/pull/1548
    affects: [{kind: HelmRelease, when: [{field: spec.test.enable, oneOf: [true]}], once: true}]
    change: A release whose test hooks never ran no longer counts as tested.
    advice: Expect its tests to run.
  - id: webhook-port
    release: 2.9.4
    source: fluxcd/flux2/commit/8ac865ce
    kinds: [Alert]
    change: The allow-webhooks NetworkPolicy admits only port 9292, so other namespaces cannot reach the event port.
    advice: Add a policy of your own for any sender of events outside Flux's namespace.
  - id: request-size-limit
    release: 2.9.4
    source: fluxcd/notification-controller/pull/1363
    kinds: [Receiver]
    change: Webhook requests and events above 3 MiB are refused.
    advice: Send smaller payloads.
  # Known from third parties' summaries of the release notes.
  - id: kubeconfig-files
    release: 2.9.5
    source: fluxcd/flux2/releases/tag/v2.9.5
    affects:
      - {kind: Kustomization, when: [{field: spec.kubeConfig.secretRef}], once: true}
      - {kind: HelmRelease, when: [{field: spec.kubeConfig.secretRef}], once: true}
    change: A kubeconfig that names a certificate or key file is refused.
    advice: Put the credentials in the kubeconfig itself.
  - id: token-rbac
    release: 2.10.0
    source: fluxcd/website/blob/main/content/en/blog/2026-10-26-announcing-flux-v2.10.0/index.md
    effect: changes
    affects:
      - {kind: OCIRepository, when: [*account, *cloud, *no-secret], onlyIf: [*no-pull-secret, noOperatorIdentity, noTokenPermission]}
      - {kind: ImageRepository, when: [*account, *cloud], onlyIf: &no-token [noOperatorIdentity, noTokenPermission]}
      - {kind: GitRepository, when: [*account], onlyIf: *no-token}
      - {kind: Bucket, when: [*account], onlyIf: *no-token}
      - {kind: Provider, when: [*account], onlyIf: *no-token}
    change: The controllers lose `create` on serviceaccounts/token, which an object's own workload identity needs.
    advice: Before the upgrade, bind a ClusterRole with that permission to the controller's ServiceAccount.
  - id: provider-secret-keys
    possibleFrom: 2.7.0
    release: 2.10.0
    source: fluxcd/website/blob/main/content/en/blog/2026-10-26-announcing-flux-v2.10.0/index.md
    effect: breaks
    affects: [{kind: Provider, when: [{field: spec.secretRef}], secretHas: [proxy, caFile, certFile, keyFile, ca.crt, tls.crt, tls.key]}]
    change: Proxy and TLS keys in a Provider's `secretRef` Secret are no longer read.
    advice: Move them to Secrets named in `proxySecretRef` and `certSecretRef`, on Flux 2.7 or later and before the upgrade.
  - id: event-hub-jwt
    release: 2.10.0
    source: fluxcd/website/blob/main/content/en/blog/2026-10-26-announcing-flux-v2.10.0/index.md
    effect: breaks
    affects: [{kind: Provider, when: [{field: spec.type, oneOf: [azureeventhub]}], secretHas: [token]}]
    change: The azureeventhub Provider no longer logs in with a static JWT.
    advice: Use workload identity.
  - id: image-store
    release: 2.10.0
    source: fluxcd/website/blob/main/content/en/blog/2026-10-26-announcing-flux-v2.10.0/index.md
    disrupts: true
    kinds: [ImageRepository]
    change: image-reflector-controller changes its store, and scans every ImageRepository once more.
    advice: Allow for the registry traffic, or set the gate `FluxStorage=false`.
  - id: kubeconfig-audiences
    release: 2.10.0
    source: fluxcd/website/blob/main/content/en/flux/integrations/object-identity.md
    effect: note
    affects:
      - {kind: Kustomization, when: [{field: spec.kubeConfig.configMapRef}]}
      - {kind: HelmRelease, when: [{field: spec.kubeConfig.configMapRef}]}
    change: The key `audiences` of a kubeconfig's ConfigMap still works, and has a successor in the ServiceAccount's annotation `credential.auth.fluxcd.io/audiences`.
    advice: Nothing has to change. To move, annotate the ServiceAccount with that, `/provider` and `/type`, and delete the key in the same commit.
  - id: kubeconfig-audiences-twice
    release: 2.10.0
    source: fluxcd/website/blob/main/content/en/flux/integrations/object-identity.md
    effect: breaks
    affects:
      - kind: Kustomization
        when: [{field: spec.kubeConfig.configMapRef}]
        onlyIf: &audiences-twice
          - with:
              kind: ConfigMap
              namedBy: spec.kubeConfig.configMapRef.name
              when: [{field: data.audiences}]
              with:
                kind: ServiceAccount
                namedBy: data.serviceAccountName
                when: [{field: metadata.annotations, key: '^credential\.auth\.fluxcd\.io/'}]
      - {kind: HelmRelease, when: [{field: spec.kubeConfig.configMapRef}], onlyIf: *audiences-twice}
    change: A kubeconfig's ConfigMap may not have the key `audiences` if its ServiceAccount has `credential.auth.fluxcd.io` annotations.
    advice: Delete the annotations until Flux 2.10 runs; then move the key to the ServiceAccount's annotation `credential.auth.fluxcd.io/audiences`.
  - id: keys-verified-again
    release: 2.10.0
    source: fluxcd/website/blob/main/content/en/blog/2026-10-26-announcing-flux-v2.10.0/index.md
    affects:
      - {kind: GitRepository, when: [{field: spec.verify.secretRef}], once: true}
      - {kind: OCIRepository, when: [{field: spec.verify.secretRef}], once: true}
    change: A source is verified again when its keys change, also without a new revision.
    advice: Keep a retired key until the current revision is signed with the new one.
  - id: opsgenie-alias
    release: 2.10.0
    source: fluxcd/website/blob/main/content/en/blog/2026-10-26-announcing-flux-v2.10.0/index.md
    affects: [{kind: Provider, when: [{field: spec.type, oneOf: [opsgenie]}]}]
    change: Alerts for Opsgenie have an alias, so repeated events become one alert.
    advice: Check rules that count them.

# Registry hosts by cloud, for the flags that a `provider` replaces.
cloudRegistries:
  aws: '^(oci://)?\d+\.dkr[.-]ecr'
  azure: *azure-hosts
  gcp: '^(oci://)?[^/]*(gcr\.io|docker\.pkg\.dev)(/|$)'
