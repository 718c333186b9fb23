# Flags and feature gates, by Flux release. A controller exits at start on one that it does not know.
version: 1

flags:
  - {name: log-json, removed: 0.12.0, replacement: --log-encoding=json}
  - {name: aws-autologin-for-ecr, controllers: &reflector [image-reflector-controller], removed: 2.7.0, provider: aws, replaceableFrom: 0.40.0}
  - {name: gcp-autologin-for-gcr, controllers: *reflector, removed: 2.7.0, provider: gcp, replaceableFrom: 0.40.0}
  - {name: azure-autologin-for-acr, controllers: *reflector, removed: 2.7.0, provider: azure, replaceableFrom: 0.40.0}
  - {name: override-manager, controllers: [kustomize-controller], since: 2.2.0}
  - {name: override-manager, controllers: [helm-controller], since: 2.8.0}
  - {name: override-manager-before-dry-run, controllers: [kustomize-controller], since: 2.10.0}
  - {name: concurrent-ssa, controllers: [kustomize-controller], since: 2.1.0}
  - {name: interval-jitter-percentage, controllers: [source-controller, kustomize-controller, helm-controller], since: 2.1.0}
  - {name: snapshot-digest-algo, controllers: [helm-controller], since: 2.2.0}
  - {name: export-http-path-metrics, controllers: [notification-controller], since: 2.4.0}
  - {name: gc-interval, controllers: *reflector, since: 2.6.0}
  - name: token-cache-max-size
    controllers: &caching [source-controller, kustomize-controller, notification-controller, image-reflector-controller, image-automation-controller]
    since: 2.6.0
  - {name: token-cache-max-duration, controllers: *caching, since: 2.6.0}
  - {name: token-cache-max-size, controllers: [helm-controller], since: 2.7.0}
  - {name: token-cache-max-duration, controllers: [helm-controller], since: 2.7.0}
  - {name: sops-age-secret, controllers: [kustomize-controller], since: 2.7.0}
  - {name: default-decryption-service-account, controllers: [kustomize-controller], since: 2.7.0}
  - {name: default-kubeconfig-service-account, controllers: [kustomize-controller, helm-controller], since: 2.7.0}
  - name: default-service-account
    controllers: [source-controller, notification-controller, image-reflector-controller, image-automation-controller]
    since: 2.7.0
  - {name: watch-configs-label-selector, controllers: [kustomize-controller, helm-controller, notification-controller], since: 2.7.0}
  - {name: requeue-dependency, controllers: *reflector, since: 2.7.3}
  - {name: custom-apply-stage-kinds, controllers: [kustomize-controller], since: 2.8.0}
  - {name: http-timeout, controllers: [helm-controller], since: 2.8.8}
  - {name: sops-vault-configmap, controllers: [kustomize-controller], since: 2.9.0}
  - {name: storage-compression-threshold, controllers: *reflector, since: 2.9.0}

# The Flux Operator lets these fields name its own kinds (its internal/builder/profiles.go).
operator:
  kinds: [FluxInstance, ResourceSet, ResourceSetInputProvider]
  fields:
    Alert: spec.eventSources[].kind
    Receiver: spec.resources[].kind

# `ignored`: still accepted, but without effect.
gates:
  helm-controller:
    AdditiveCELDependencyCheck: {since: 2.7.0}
    AdoptLegacyReleases: {since: 2.2.0, ignored: 2.8.0}
    AllowDNSLookups: {since: 0.41.0}
    CacheSecretsAndConfigMaps: {since: 0.38.0}
    CancelHealthCheckOnNewRevision: {since: 2.8.0}
    CorrectDrift: {since: 0.41.2, ignored: 2.2.0, keep: true}
    DefaultToRetryOnFailure: {since: 2.8.2}
    DetectDrift: {since: 0.41.0, ignored: 2.2.0, keep: true}
    DirectSourceFetch: {since: 2.8.0}
    DisableChartDigestTracking: {since: 2.6.0}
    DisableConfigWatchers: {since: 2.7.4}
    ExternalArtifact: {since: 2.7.0}
    OOMWatch: {since: 0.41.0}
    ObjectLevelWorkloadIdentity: {since: 2.7.0, ignored: 2.10.0}
    UseHelm3Defaults: {since: 2.8.0}
  image-automation-controller:
    CacheSecretsAndConfigMaps: {since: 0.39.0}
    ForceGoGitImplementation: {removed: 0.38.0}
    GitAllBranchReferences: {since: 0.38.0}
    GitForcePushBranch: {since: 0.37.0}
    GitManagedTransport: {removed: 0.32.0}
    GitPushRetryOnFailure: {since: 2.10.0}
    GitShallowClone: {since: 0.38.0}
    GitSparseCheckout: {since: 2.7.0}
    ObjectLevelWorkloadIdentity: &identity {since: 2.6.0, ignored: 2.10.0}
  image-reflector-controller:
    CacheSecretsAndConfigMaps: {since: 0.39.0}
    FluxStorage: {since: 2.9.0}
    ObjectLevelWorkloadIdentity: *identity
  kustomize-controller:
    AdditiveCELDependencyCheck: {since: 2.7.0}
    CacheSecretsAndConfigMaps: {since: 0.39.0}
    CancelHealthCheckOnNewRevision: {since: 2.7.0}
    DirectSourceFetch: {since: 2.8.0}
    DisableCommitStatusEvent: {since: 2.9.6}
    DisableConfigWatchers: {since: 2.7.4}
    DisableFailFastBehavior: {since: 2.1.0}
    DisableStatusPollerCache: {since: 0.41.0}
    ExternalArtifact: {since: 2.7.0}
    GroupChangeLog: {since: 2.5.0}
    MigrateAPIVersion: {since: 2.8.6}
    ObjectLevelWorkloadIdentity: *identity
    StrictPostBuildSubstitutions: {since: 2.3.0}
  notification-controller:
    CacheSecretsAndConfigMaps: {since: 0.39.0}
    DisableConfigWatchers: {since: 2.7.4}
    ObjectLevelWorkloadIdentity: *identity
  source-controller:
    CacheSecretsAndConfigMaps: {since: 0.39.0}
    ForceGoGitImplementation: {removed: 0.38.0}
    GitManagedTransport: {removed: 0.32.0}
    ObjectLevelWorkloadIdentity: *identity
    OptimizedGitClones: {removed: 2.0.0}
  source-watcher:
    DirectSourceFetch: {since: 2.8.0}
