//! Clusters and snapshots.

mod catalog_update;
mod dumps;
mod faults;
mod hidden;
pub mod http;
mod migration;
mod permissions;
mod proxy;
mod proxy_settings;
mod recordings;
mod scene;
mod secrets;
mod server_faults;
mod snapshots;
mod storage;

/// A report without the flags by which its commands reach the cluster, which depend on how that was read.
fn without_access(report: impl ToString) -> String {
    let flags = regex::Regex::new(r#" --(kubeconfig|context)( [^\s"]+|=\\"[^"]+")"#).unwrap();
    flags.replace_all(&report.to_string(), "").into_owned()
}
