//! Clusters and snapshots.

#[test]
#[ignore = "needs etcd and kube-apiserver"]
fn the_shared_server_serves_flux() {
    let server = crate::support::server::Server::shared();
    assert!(server.kubectl(&["get", "crds"]).contains("kustomizations.kustomize.toolkit.fluxcd.io"));
}
