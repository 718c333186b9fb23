//! Clusters and snapshots.

mod catalog_update;
mod dumps;
mod faults;
mod hidden;
mod http;
mod migration;
mod permissions;
mod proxy;
mod recordings;
mod scene;
mod secrets;
mod server_faults;
mod snapshots;
mod storage;
