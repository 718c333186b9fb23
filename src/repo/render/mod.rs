//! Builds a Kustomization's desired state with the real kustomize.
