//! Builds what each cluster applies, as kustomize-controller would.
