//! Reading clusters through kube, and the one write: storage migration.

mod connect;
mod dump;
mod fault;
mod fleet;
mod helm;
pub mod migrate;
mod private_file;
mod read;
mod server;
pub mod snapshot;
mod source;
mod transport;

pub use connect::Kubeconfig;
pub use dump::Dump;
pub use fleet::{ReadOptions, read_contexts, read_dump};
pub use private_file::{user_directory, write_private};
