//! What Git says each live Kustomization should hold.

#[derive(Debug, Default)]
pub struct Desired {}
