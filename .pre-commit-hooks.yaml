# A change to one file can break a patch in another, so both hooks audit the whole repository.
- id: fluxaudit
  name: fluxaudit
  description: Audit Flux manifests, with a binary that pre-commit builds
  entry: fluxaudit audit
  language: rust
  files: \.(ya?ml|json)$
  pass_filenames: false
- id: fluxaudit-system
  name: fluxaudit
  description: Audit Flux manifests, with the binary on PATH
  entry: fluxaudit audit
  language: system
  files: \.(ya?ml|json)$
  pass_filenames: false
