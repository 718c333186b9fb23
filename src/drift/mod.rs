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
mod pods;
mod predict;
mod reconciler;
mod shape;
mod spot;
mod validate;
mod verdict;

pub use desired::{add_metadata, finish_helm_object};
pub use features::{Feature, release_of};
pub use fields::{Writer, written_fields};

pub use normalise::{is_certificate, normalise};
pub use path::{FieldPath, Segment};
pub use pods::{is_restart_annotation, is_restart_marker, is_workload, rolls_pods};
pub use predict::{Ending, Manifest, Prediction, predict};
pub use reconciler::{Exemption, Flags, KUSTOMIZE_PREFIX, Reconciler};
pub use shape::{Scalar, Shape, built_in_kinds, is_built_in};
pub use verdict::{Fate, Repair, Verdict};
