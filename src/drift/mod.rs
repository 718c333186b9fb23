//! What Flux will do about a field that someone else wrote. No I/O.

mod apply;
mod compare;
mod data;
mod defaults;
mod desired;
mod difference;
mod features;
mod field_trace;
mod fields;
mod ignore;
mod next;
mod normalise;
mod ownership;
mod path;
mod pods;
mod predict;
mod reconciler;
mod shape;
mod simulation;
mod upgrade;
mod validate;
mod verdict;

pub use compare::Comparer;
pub use data::{data_lost_with, recreation_warning};
pub use desired::{add_metadata, finish_helm_object};
pub use difference::{Difference, differences};
pub use features::{Feature, release_of};
pub use fields::{Writer, written_fields};
pub use next::{NextApply, immutable_change, next_apply, restarts_between};
pub use simulation::Ending;
pub use upgrade::Method;
pub use validate::Refusal;

pub use normalise::{is_certificate, normalise};
pub use path::{FieldPath, Segment};
pub use pods::{is_restart_annotation, is_restart_marker, is_workload, rolls_pods};
pub use predict::{Manifest, Prediction, predict};
pub use reconciler::{Exemption, KUSTOMIZE_PREFIX, Reconciler};
pub use shape::{Scalar, Shape, built_in_kinds};
pub use verdict::{Fate, OnUpgrade, Repair, Verdict};
