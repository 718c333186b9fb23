# A change to one file can break a patch in another, so both hooks audit the whole repository. Building is for CI.
- id: fluxaudit
  name: fluxaudit
  description: Audit Flux manifests, with a binary that pre-commit builds
  entry: fluxaudit audit --no-build
  language: rust
  files: \.(ya?ml|json)$
  pass_filenames: false
- id: fluxaudit-system
  name: fluxaudit
  description: Audit Flux manifests, with the binary on PATH
  entry: fluxaudit audit --no-build
  language: system
  files: \.(ya?ml|json)$
  pass_filenames: false
