# What changes with a Flux release although the schema does not. docs/catalog.md describes the format.
version: 1

behaviours:
  - id: strict-chart-versions
    release: 0.9.0
    kinds: [HelmRelease]
    change: Chart versions must be strict semver.
    advice: Correct `version` in each Chart.yaml that is read from Git or a bucket.
  - id: sops-key-suffix
    release: 0.12.0
    effect: note
    affects: [{kind: Kustomization, when: [{field: spec.decryption.secretRef}]}]
    change: Keys in a SOPS decryption Secret are read only if their names end in .asc or .agekey.
    advice: Rename the keys.
  - id: kustomize-4
    release: 0.15.0
    kinds: [Kustomization]
    change: Kustomize 4 no longer accepts archives under `resources`.
    advice: Unpack such archives into the repository.
  - id: helm-waits-for-jobs
    release: 0.15.0
    kinds: [HelmRelease]
    change: Helm waits for Jobs to finish.
    advice: 'Set `disableWaitForJobs: true` where a Job runs longer than the timeout.'
  - id: server-side-apply
    release: 0.18.0
    kinds: [Kustomization]
    change: Objects are applied server-side, and one without a namespace no longer goes to `default`.
    advice: Give such objects `metadata.namespace`, or their Kustomization `targetNamespace`.
  - id: default-branch
    release: 0.20.0
    effect: changes
    affects:
      - kind: GitRepository
        when: [{field: spec.ref.commit}, {field: spec.ref.branch, absent: true}]
        set: {field: spec.ref.branch, value: master, safe: true}
    change: '`ref.branch` no longer defaults to master beside a `ref.commit`.'
    advice: 'State `branch: master`.'
  - id: default-checkout-branch
    release: 0.21.1
    effect: changes
    affects:
      - kind: ImageUpdateAutomation
        when: [{field: spec.git.checkout.ref}, {field: spec.git.checkout.ref.branch, absent: true}]
        set: {field: spec.git.checkout.ref.branch, value: master, safe: true}
    change: '`git.checkout.ref.branch` no longer defaults to master.'
    advice: 'State `branch: master`.'
  - id: helm-size-limits
    release: 0.24.0
    kinds: [HelmRelease]
    change: A Helm index may be at most 50 MiB, a chart 10 MiB and a file in it 5 MiB.
    advice: Raise the limits with source-controller's `--helm-*-max-size` flags if you need more.
  - id: remote-impersonation
    release: 0.26.0
    effect: changes
    affects:
      - {kind: Kustomization, when: &impersonates [{field: spec.serviceAccountName}, {field: spec.kubeConfig}]}
      - {kind: HelmRelease, when: *impersonates}
    change: With `kubeConfig`, `serviceAccountName` is impersonated on the remote cluster instead of being ignored.
    advice: Create that account on the remote cluster, or delete the field.
  - id: kubectl-edits-undone
    release: 0.26.0
    disrupts: true
    kinds: [Kustomization]
    change: Fields that were added with kubectl are removed on the next reconcile.
    advice: Put the edits that you want to keep in Git.
  - id: uninstall-waits
    release: 0.27.0
    kinds: [HelmRelease]
    change: Uninstalling a Helm release waits for its objects to go.
    advice: 'Set `uninstall.disableWait: true` to keep the old behaviour.'
  - id: kubeconfig-restrictions
    release: 0.29.0
    effect: note
    affects:
      - {kind: Kustomization, when: [{field: spec.kubeConfig}]}
      - {kind: HelmRelease, when: [{field: spec.kubeConfig}]}
    change: A kubeconfig may not name files, and needs a controller flag for `exec` or insecure TLS.
    advice: Put the credentials in the kubeconfig itself.
  - id: storage-address
    release: 0.29.0
    change: source-controller no longer adds its namespace to the address that it advertises.
    advice: If you override `--storage-adv-addr`, keep `$(RUNTIME_NAMESPACE)` in it.
  - id: force-push
    release: 0.37.0
    effect: changes
    affects: [{kind: ImageUpdateAutomation, when: [{field: spec.git.push.branch}]}]
    unlessGate: {controller: image-automation-controller, gate: GitForcePushBranch, value: false}
    change: Image automation force-pushes to its push branch.
    advice: Commit nothing else to that branch, or set the gate `GitForcePushBranch=false` with the upgrade.
  - id: ssh-user
    release: 0.39.0
    effect: changes
    affects: [{kind: GitRepository, when: [{field: spec.url, like: '^ssh://[^@]*$'}]}]
    change: The SSH user is taken from the URL, not from the Secret.
    advice: Write the user into the URL, as in ssh://git@host/path.
  - id: revision-format
    release: 0.40.0
    change: Revisions read `main@sha1:<commit>` instead of `main/<commit>`.
    advice: Update scripts and Alert patterns that parse them.
  - id: kustomize-5
    release: 2.0.0-rc.4
    kinds: [Kustomization]
    change: Builds use Kustomize 5.
    advice: Build your overlays with both versions and compare.
  - id: tls-in-secret-ref
    release: 2.1.0
    effect: note
    lasting: true
    affects: [{kind: HelmRepository, when: [{field: spec.secretRef}], secretHas: [caFile, certFile, keyFile]}]
    change: TLS keys in a HelmRepository's `secretRef` are deprecated, though they still work.
    advice: In one commit, rename them to ca.crt, tls.crt and tls.key and name the Secret in `certSecretRef`. Half of that change loses TLS.
  - id: components-after-generators
    release: 2.2.0
    kinds: [Kustomization]
    change: Kustomize 5.3 applies components after generators.
    advice: Build overlays that use both and compare.
  - id: helm-history
    release: 2.2.0
    disrupts: true
    kinds: [HelmRelease]
    change: Changing `releaseName`, `targetNamespace`, `storageNamespace` or the chart's name uninstalls the old release, and Helm keeps 5 revisions instead of 10.
    advice: 'Leave those four alone during the upgrade, and set `maxHistory: 10` to keep the old depth.'
  - id: static-objects
    release: 2.2.0
    kinds: [Alert, Provider, HelmRepository]
    change: Alerts, Providers and OCI HelmRepositories have no status.
    advice: Stop waiting for them to become Ready.
  - id: teams-connector
    release: 2.4.0
    effect: note
    lasting: true
    affects: [{kind: Provider, when: [{field: spec.type, oneOf: [msteams]}, {field: spec.address, like: '\.webhook\.office\.com'}]}]
    change: Teams connector addresses are deprecated by Microsoft.
    advice: Use a Workflows address.
  - id: object-metrics
    release: 2.5.0
    change: The controllers no longer export gotk_reconcile_condition and gotk_suspend_status.
    advice: Move alerts and dashboards to kube-state-metrics, or they go quiet.
  - id: helm-takes-ownership
    release: 2.5.0
    kinds: [HelmRelease]
    change: Helm installs and upgrades take over objects that already exist.
    advice: 'Set `disableTakeOwnership: true` where that must fail instead.'
  - id: provider-mismatch
    release: 2.6.0
    effect: breaks
    affects:
      - kind: OCIRepository
        when:
          - &aws {field: spec.provider, oneOf: [aws]}
          - {field: spec.url, unlike: &aws-hosts '^(oci://)?(\d+\.dkr[.-]ecr|public\.ecr\.aws(/|$))'}
          - &no-secret {field: spec.secretRef, absent: true}
        onlyIf: [no-pull-secret]
        delete: spec.provider
      - kind: OCIRepository
        when:
          - &azure {field: spec.provider, oneOf: [azure]}
          - {field: spec.url, unlike: &azure-hosts '^(oci://)?[^/]+\.azurecr\.[a-z]+(/|$)'}
          - *no-secret
        onlyIf: [no-pull-secret]
        delete: spec.provider
      - kind: OCIRepository
        when:
          - &gcp {field: spec.provider, oneOf: [gcp]}
          - {field: spec.url, unlike: &gcp-hosts '^(oci://)?([^/]*(gcr\.io|docker\.pkg\.dev)|docker\.s3nsregistry\.fr)(/|$)'}
          - *no-secret
        onlyIf: [no-pull-secret]
        delete: spec.provider
      - {kind: ImageRepository, when: [*aws, &not-aws {field: spec.image, unlike: *aws-hosts}, *no-secret], delete: spec.provider}
      - {kind: ImageRepository, when: [*azure, &not-azure {field: spec.image, unlike: *azure-hosts}, *no-secret], delete: spec.provider}
      - {kind: ImageRepository, when: [*gcp, &not-gcp {field: spec.image, unlike: *gcp-hosts}, *no-secret], delete: spec.provider}
    change: A cloud `provider` that does not fit the registry's host is an error instead of being ignored.
    advice: Delete `provider` for a public registry or one that is read with a pull secret.
  - id: provider-public-ecr
    release: 2.6.0
    until: 2.6.2
    effect: breaks
    affects:
      - {kind: OCIRepository, when: [*aws, {field: spec.url, like: &public-ecr '^(oci://)?public\.ecr\.aws(/|$)'}, *no-secret], onlyIf: [no-pull-secret]}
      - {kind: ImageRepository, when: [*aws, {field: spec.image, like: *public-ecr}, *no-secret]}
    change: The `provider` aws refuses public.ecr.aws until Flux 2.6.2.
    advice: Use Flux 2.6.2 or later, or read the registry without `provider`.
  - id: provider-s3ns
    release: 2.6.0
    until: 2.9.0
    effect: breaks
    affects:
      - {kind: OCIRepository, when: [*gcp, {field: spec.url, like: &s3ns '^(oci://)?docker\.s3nsregistry\.fr(/|$)'}, *no-secret], onlyIf: [no-pull-secret]}
      - {kind: ImageRepository, when: [*gcp, {field: spec.image, like: *s3ns}, *no-secret]}
    change: The `provider` gcp refuses docker.s3nsregistry.fr until Flux 2.9.
    advice: Use Flux 2.9 or later, or a pull secret instead of `provider`.
  - id: object-level-identity
    release: 2.6.0
    until: 2.10.0
    effect: breaks
    affects:
      - kind: OCIRepository
        when: [&account {field: spec.serviceAccountName}, &cloud {field: spec.provider, oneOf: [aws, azure, gcp]}, *no-secret]
        onlyIf: [no-pull-secret, no-operator-identity]
    unlessGate: {controller: source-controller, gate: ObjectLevelWorkloadIdentity, value: true}
    change: &identity-change A cloud `provider` together with `serviceAccountName` asks for the object's own workload identity, which needs a gate.
    advice: &identity-advice Set the gate `ObjectLevelWorkloadIdentity=true` with the upgrade, or delete one of the two fields.
  - id: object-level-identity-images
    release: 2.6.0
    until: 2.10.0
    effect: breaks
    affects: [{kind: ImageRepository, when: [*account, *cloud], onlyIf: [no-operator-identity]}]
    unlessGate: {controller: image-reflector-controller, gate: ObjectLevelWorkloadIdentity, value: true}
    change: *identity-change
    advice: *identity-advice
  - id: provider-before-secret
    release: 2.7.0
    effect: breaks
    affects:
      - {kind: ImageRepository, when: [*aws, *not-aws, &secret {field: spec.secretRef}], delete: spec.provider}
      - {kind: ImageRepository, when: [*azure, *not-azure, *secret], delete: spec.provider}
      - {kind: ImageRepository, when: [*gcp, *not-gcp, *secret], delete: spec.provider}
    change: An ImageRepository's `provider` comes before its `secretRef`, so one that does not fit the registry's host is an error.
    advice: Delete `provider`, so that the pull secret is still used.
  - id: commit-template-data
    release: 2.7.0
    rule: commit-template
    change: Commit templates lose `.Updated` and `.Changed.ImageResult`, under every API version.
    advice: Rewrite them with `.Changed.Changes`, `.Changed.FileChanges` and `.Changed.Objects`, which exist from Flux 2.3.
  - id: helm-4
    release: 2.8.0
    kinds: [HelmRelease]
    effect: note
    affects: [{kind: HelmRelease, when: [{field: spec}, {field: spec.waitStrategy, absent: true}], once: true}]
    unlessGate: &helm-3 {controller: helm-controller, gate: UseHelm3Defaults, value: true}
    change: Helm 4 judges readiness with kstatus for every release, and installs new releases server-side. Existing ones stay client-side.
    advice: To keep Helm 3's ways, set the gate `UseHelm3Defaults=true` with the upgrade, not before it.
  - id: helm-force
    release: 2.8.0
    effect: changes
    affects: [{kind: HelmRelease, when: [{field: spec.upgrade.force, oneOf: [true]}, {field: spec.upgrade.serverSideApply, unlike: ^disabled$, orAbsent: true}]}]
    unlessGate: *helm-3
    change: '`upgrade.force` is ignored under server-side apply: for new installs and with `serverSideApply: enabled`. Existing releases stay client-side and keep it.'
    advice: 'If a reinstall must keep replacing objects, set `install.serverSideApply: false` and `upgrade.serverSideApply: disabled` once the upgrade is done.'
  - id: legacy-helm-state
    release: 2.8.0
    kinds: [HelmRelease]
    onlyFromBefore: 2.2.0
    change: helm-controller no longer adopts release state written before Flux 2.2.
    advice: Let every HelmRelease, suspended ones too, reconcile once on Flux 2.2 to 2.7.
  - id: post-render-hooks
    release: 2.9.0
    effect: note
    affects: [{kind: HelmRelease, when: [{field: spec.postRenderers}, {field: spec.postRenderStrategy, absent: true}]}]
    unlessGate: *helm-3
    change: Post-renderers also receive the chart's hooks.
    advice: 'If a patch must not touch hooks, set `postRenderStrategy: nohooks` with the upgrade; Flux 2.8 refuses that field. The gate `UseHelm3Defaults=true` can be set beforehand on 2.8.'
  - id: strict-substitution
    release: 2.9.0
    rule: undefined-variable
    change: A `${VARIABLE}` with no value and no default fails its Kustomization instead of becoming empty.
    advice: Define it, give it a default, escape it as `$${VARIABLE}`, or set the gate `StrictPostBuildSubstitutions=false`.
  - id: gcr-receiver
    release: 2.9.0
    effect: breaks
    affects: [{kind: Receiver, when: [{field: spec.type, oneOf: [gcr]}], secretLacks: [email, audience]}]
    change: A Receiver of type gcr needs the keys `email` and `audience` in its Secret.
    advice: Add both. Flux reads them from 2.8.5.
  - id: images-merge
    release: 2.9.3
    effect: note
    affects: [{kind: Kustomization, when: [{field: spec.images}]}]
    change: An entry of `spec.images` is merged with the same image's entry in kustomization.yaml instead of replacing it.
    advice: Where both name one image, check which name and tag result.
  - id: webhook-port
    release: 2.9.4
    kinds: [Alert]
    change: The allow-webhooks NetworkPolicy admits only port 9292, so other namespaces cannot reach the event port.
    advice: Add a policy of your own for any sender of events outside Flux's namespace.
  - id: token-rbac
    release: 2.10.0
    effect: changes
    affects:
      - {kind: OCIRepository, when: [*account, *cloud, *no-secret], onlyIf: [no-pull-secret, no-operator-identity, no-token-permission]}
      - {kind: ImageRepository, when: [*account, *cloud], onlyIf: &no-token [no-operator-identity, no-token-permission]}
      - {kind: GitRepository, when: [*account], onlyIf: *no-token}
      - {kind: Bucket, when: [*account], onlyIf: *no-token}
      - {kind: Provider, when: [*account], onlyIf: *no-token}
    change: The controllers lose `create` on serviceaccounts/token, which an object's own workload identity needs.
    advice: Before the upgrade, bind a ClusterRole with that permission to the controller's ServiceAccount.
  - id: provider-secret-keys
    possibleFrom: 2.7.0
    release: 2.10.0
    effect: breaks
    affects: [{kind: Provider, when: [{field: spec.secretRef}], secretHas: [proxy, caFile, certFile, keyFile, ca.crt, tls.crt, tls.key]}]
    change: Proxy and TLS keys in a Provider's `secretRef` Secret are no longer read.
    advice: Move them to Secrets named in `proxySecretRef` and `certSecretRef`, on Flux 2.7 or later and before the upgrade.
  - id: event-hub-jwt
    release: 2.10.0
    effect: breaks
    affects: [{kind: Provider, when: [{field: spec.type, oneOf: [azureeventhub]}], secretHas: [token]}]
    change: The azureeventhub Provider no longer logs in with a static JWT.
    advice: Use workload identity.
  - id: image-store
    release: 2.10.0
    disrupts: true
    kinds: [ImageRepository]
    change: image-reflector-controller changes its store, and scans every ImageRepository once more.
    advice: Allow for the registry traffic, or set the gate `FluxStorage=false`.
  - id: kubeconfig-audiences
    release: 2.10.0
    effect: note
    affects:
      - {kind: Kustomization, when: [{field: spec.kubeConfig.configMapRef}]}
      - {kind: HelmRelease, when: [{field: spec.kubeConfig.configMapRef}]}
    change: The key `audiences` of a kubeconfig's ConfigMap still works, and has a successor in the ServiceAccount's annotation `credential.auth.fluxcd.io/audiences`.
    advice: Nothing has to change. To move, annotate the ServiceAccount with that, `/provider` and `/type`, and delete the key in the same commit.
  - id: kubeconfig-audiences-twice
    release: 2.10.0
    effect: breaks
    affects:
      - {kind: Kustomization, when: [{field: spec.kubeConfig.configMapRef}], onlyIf: [audiences-beside-annotations]}
      - {kind: HelmRelease, when: [{field: spec.kubeConfig.configMapRef}], onlyIf: [audiences-beside-annotations]}
    change: A kubeconfig's ConfigMap may not have the key `audiences` if its ServiceAccount has `credential.auth.fluxcd.io` annotations.
    advice: Delete the annotations until Flux 2.10 runs; then move the key to the ServiceAccount's annotation `credential.auth.fluxcd.io/audiences`.

# Registry hosts by cloud, for the flags that a `provider` replaces.
cloudRegistries:
  aws: '^(oci://)?\d+\.dkr[.-]ecr'
  azure: *azure-hosts
  gcp: '^(oci://)?[^/]*(gcr\.io|docker\.pkg\.dev)(/|$)'
