//! What Flux will do about a field that someone else wrote. No I/O.

mod apply;
mod compare;
mod defaults;
mod desired;
mod features;
mod fields;
mod ignore;
mod normalise;
mod path;
mod place;
mod predict;
mod reconciler;
#[cfg(all(test, unix))]
mod recorded;
mod shape;
pub mod substitute;
mod validate;
mod verdict;

pub use desired::{Finished, PostBuild, finish_helm_object};
pub use features::Feature;
pub use fields::{Standing, Writer};
pub use normalise::is_certificate;
pub use path::{FieldPath, Segment, pointer_to};
pub use predict::{Ending, Manifest, predict};
pub use reconciler::{Detection, Exemption, Flags, KUSTOMIZE_PREFIX, Reconciler};
pub use verdict::{Fate, Verdict, is_restart_annotation, is_restart_marker, is_workload};
