# Schema changes of releases whose own CRDs were not available to `fluxaudit catalog import`.
# Fields are below `spec`. A field whose shape is not known accepts anything.

- {release: 2.9.4, kind: ImageUpdateAutomation, field: git.push.refspec, set: {pattern: '^$|^[^+:]'}}
- {release: 2.9.4, kind: ArtifactGenerator, field: 'artifacts[].copy[].exclude', set: {items: {type: string, maxLength: 1024}}}

- {release: 2.10.0, kind: Alert, version: v1, field: summary, remove: true}
- {release: 2.10.0, kind: Provider, version: v1, field: interval, remove: true}
- {release: 2.10.0, kind: Provider, version: v1, field: proxy, remove: true}
- {release: 2.10.0, kind: Provider, field: type, allow: [zoom, incident.io, mastodon]}
- {release: 2.10.0, kind: HelmRelease, field: chart.kind, set: {type: string, enum: [HelmChart, OCIRepository]}}
- {release: 2.10.0, kind: HelmRelease, field: chart.spec.url, set: {type: string, pattern: '^oci://.*$'}}
- {release: 2.10.0, kind: HelmRelease, field: chart.spec.ref, set: &anything {x-kubernetes-preserve-unknown-fields: true}}
- {release: 2.10.0, kind: HelmRelease, field: chart.spec.certSecretRef, set: *anything}
- {release: 2.10.0, kind: HelmRelease, field: chart.spec.ignore, set: {type: string}}
- {release: 2.10.0, kind: HelmRelease, field: chart.spec.insecure, set: {type: boolean}}
- {release: 2.10.0, kind: HelmRelease, field: chart.spec.layerSelector, set: *anything}
- {release: 2.10.0, kind: HelmRelease, field: chart.spec.provider, set: {type: string, enum: [generic, aws, azure, gcp]}}
- {release: 2.10.0, kind: HelmRelease, field: chart.spec.proxySecretRef, set: *anything}
- {release: 2.10.0, kind: HelmRelease, field: chart.spec.secretRef, set: *anything}
- {release: 2.10.0, kind: HelmRelease, field: chart.spec.serviceAccountName, set: {type: string}}
- {release: 2.10.0, kind: HelmRelease, field: chart.spec.suspend, set: {type: boolean}}
- {release: 2.10.0, kind: HelmRelease, field: chart.spec.timeout, set: {type: string}}
- {release: 2.10.0, kind: HelmRelease, field: chart.spec.verify.matchOIDCIdentity, set: *anything}
- {release: 2.10.0, kind: HelmRelease, field: chart.spec.verify.trustedRootSecretRef, set: *anything}
- {release: 2.10.0, kind: HelmRelease, field: chart.spec.chart, optional: true}
- {release: 2.10.0, kind: HelmRelease, field: chart.spec.sourceRef, optional: true}
- {release: 2.10.0, kind: ImageUpdateAutomation, field: policyChangeDelay, set: *anything}
- {release: 2.10.0, kind: ArtifactGenerator, field: serviceAccountName, set: {type: string}}
- {release: 2.10.0, kind: ArtifactGenerator, field: managedNamespaces, set: *anything}
- {release: 2.10.0, kind: ArtifactGenerator, field: 'artifacts[].namespace', set: {type: string}}
