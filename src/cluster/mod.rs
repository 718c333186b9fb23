//! Reading clusters through kube, and the writes of `fix --cluster`.

mod connect;
mod dry_run;
mod dump;
mod fault;
mod fleet;
mod gzip;
pub mod health;
mod helm;
pub mod migrate;

mod proxy;
mod query;
mod read;
mod server;
pub mod snapshot;
mod source;
mod transport;

pub use connect::Kubeconfig;
pub use dry_run::dry_run;
pub use dump::Dump;
pub use fleet::{ReadOptions, read_contexts, read_dump};
