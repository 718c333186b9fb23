//! What `fix` writes, against a real API server with the target's CRDs.

use std::collections::BTreeSet;

use super::every_kind::{kept_words, manifest, repository, served};
use super::manifests::words;

use crate::support::server::Server;

#[test]
#[ignore = "needs etcd, kube-apiserver and kubectl"]
fn every_old_version_of_every_kind_is_accepted_once_fixed() {
    let server = Server::start();
    server.create_namespace("flux-system");
    server.install_flux("2.9.4");
    let current: BTreeSet<_> =
        served("2.9.4").into_iter().map(|(group, kind, version, _)| (group, kind, version)).collect();
    let ever = ["0.36.0", "2.6.4"].into_iter().flat_map(served).map(|(group, kind, version, _)| (group, kind, version));
    let old = &ever.collect::<BTreeSet<_>>() - &current;
    assert_eq!(old.len(), 31);
    let workspace = repository();
    for (group, kind, version) in &old {
        let text = manifest(group, kind, version, false).unwrap();
        let name = format!("{kind}-{version}.yaml");
        workspace.write(&name, &text);
        assert_eq!(workspace.run(&words("fix --target 2.9.4")).code, 0, "{name}");
        let path = workspace.path().join(&name);
        let stored = server.kubectl(&[
            "apply",
            "--server-side",
            "--validate=strict",
            "-o",
            "json",
            "-f",
            path.to_str().unwrap(),
        ]);
        assert_eq!(kept_words(&stored), kept_words(&text), "{name}");
    }
}
