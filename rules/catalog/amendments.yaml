# The schema changes of releases whose CRD files were not at hand for `fluxaudit catalog import`.
# Fields are below `spec`. They were read from the manifests that the Flux Operator ships for each release.

# Every field of these was compared with those manifests, so what their schemas lack does not exist.
complete: [2.10.0, 2.10.1]

amendments:
  - {release: 2.9.4, kind: ImageUpdateAutomation, field: git.push.refspec, set: {pattern: '^$|^[^+:]'}}
  - {release: 2.9.4, kind: ArtifactGenerator, field: 'artifacts[].copy[].exclude', set: {items: {type: string, maxLength: 1024}}}
  - release: 2.9.4
    kind: ArtifactGenerator
    field: 'artifacts[].copy[].to'
    set: {pattern: '^@artifact/([^/]{0,1}|[^./][^/]|[.][^./]|[^/]{3,})(/([^/]{0,1}|[^./][^/]|[.][^./]|[^/]{3,}))*$'}

  - {release: 2.10.0, kind: Alert, version: v1, field: summary, remove: true}
  - {release: 2.10.0, kind: Provider, version: v1, field: interval, remove: true}
  - {release: 2.10.0, kind: Provider, version: v1, field: proxy, remove: true}
  - {release: 2.10.0, kind: Provider, field: type, allow: [zoom, incident.io]}
  - {release: 2.10.0, kind: Provider, version: v1, field: type, allow: [mastodon]}

  - {release: 2.10.0, kind: HelmRelease, field: chart.kind, set: {type: string, enum: [HelmChart, OCIRepository]}}
  - {release: 2.10.0, kind: HelmRelease, field: chart.spec.chart, optional: true}
  - {release: 2.10.0, kind: HelmRelease, field: chart.spec.sourceRef, optional: true}
  - {release: 2.10.0, kind: HelmRelease, field: chart.spec.reconcileStrategy, set: {default: null}}
  - {release: 2.10.0, kind: HelmRelease, field: chart.spec.version, set: {default: null}}
  - {release: 2.10.0, kind: HelmRelease, field: chart.spec.certSecretRef, asIn: OCIRepository}
  - {release: 2.10.0, kind: HelmRelease, field: chart.spec.ignore, asIn: OCIRepository}
  - {release: 2.10.0, kind: HelmRelease, field: chart.spec.insecure, asIn: OCIRepository}
  - {release: 2.10.0, kind: HelmRelease, field: chart.spec.layerSelector, asIn: OCIRepository}
  - {release: 2.10.0, kind: HelmRelease, field: chart.spec.provider, asIn: OCIRepository, set: {default: null}}
  - {release: 2.10.0, kind: HelmRelease, field: chart.spec.proxySecretRef, asIn: OCIRepository}
  - {release: 2.10.0, kind: HelmRelease, field: chart.spec.ref, asIn: OCIRepository}
  - {release: 2.10.0, kind: HelmRelease, field: chart.spec.secretRef, asIn: OCIRepository}
  - {release: 2.10.0, kind: HelmRelease, field: chart.spec.serviceAccountName, asIn: OCIRepository}
  - {release: 2.10.0, kind: HelmRelease, field: chart.spec.suspend, asIn: OCIRepository}
  - {release: 2.10.0, kind: HelmRelease, field: chart.spec.timeout, asIn: OCIRepository, set: {default: null}}
  - {release: 2.10.0, kind: HelmRelease, field: chart.spec.url, asIn: OCIRepository}
  - {release: 2.10.0, kind: HelmRelease, field: chart.spec.verify, asIn: OCIRepository}

  - {release: 2.10.0, kind: OCIRepository, field: provider, set: {default: null}}
  - {release: 2.10.0, kind: OCIRepository, field: timeout, set: {default: null}}
  - {release: 2.10.0, kind: OCIRepository, field: interval, optional: true}
  - {release: 2.10.0, kind: OCIRepository, field: url, optional: true}

  - {release: 2.10.0, kind: ImageUpdateAutomation, field: policyChangeDelay, set: {type: string, pattern: '^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$'}}

  - {release: 2.10.0, kind: ArtifactGenerator, field: 'artifacts[].copy[].optional', set: {type: boolean}}
  - {release: 2.10.0, kind: ArtifactGenerator, field: 'artifacts[].name', set: {minLength: null, maxLength: 1024}}
  - {release: 2.10.0, kind: ArtifactGenerator, field: 'artifacts[].namespace', set: {type: string, maxLength: 1024}}
  - release: 2.10.0
    kind: ArtifactGenerator
    field: 'artifacts[].inputsFrom'
    set: &source-path {type: string, minLength: 1, maxLength: 1024, pattern: '^@([a-z0-9]([a-z0-9_-]*[a-z0-9])?)/(.*)$'}
  - release: 2.10.0
    kind: ArtifactGenerator
    field: serviceAccountName
    set: {type: string, minLength: 1, maxLength: 63, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'}
  - release: 2.10.0
    kind: ArtifactGenerator
    field: managedNamespaces
    set:
      type: object
      required: [allowedNames, prune]
      properties:
        allowedNames: {type: array, minItems: 1, items: {type: string}}
        prune: {type: boolean}
        metadata:
          type: object
          properties:
            from:
              type: array
              items:
                type: object
                required: [namespace, strategy]
                properties:
                  annotations: &strings {type: object, additionalProperties: {type: string}}
                  labels: *strings
                  namespace: {type: string, maxLength: 63, pattern: '^(\*|[a-z0-9]([-a-z0-9]*[a-z0-9])?)$'}
                  strategy: {type: string, enum: [Reset, Override, Merge]}
            fromSource:
              type: object
              required: [path]
              properties: {allowedAnnotations: *strings, allowedLabels: *strings, path: *source-path}
