//! The proxy variables and `proxy-url`, beside kubectl.

use std::process::Command;

use serde_json::json;

use super::http::{Response, serving};
use crate::support::Workspace;
use crate::support::server::program;

/// It leads to this machine, and unlike 127.0.0.1 is not exempt from proxies.
const ANY: &str = "0.0.0.0";

/// In `settings`, PROXY is the proxy's address and PORT the server's port.
fn is_proxied(mut command: Command, workspace: &Workspace, server: &str, settings: &[(&str, &str)]) -> bool {
    let refuse = |_: &_| Response::new(403, "");
    let ((_, proxied), direct) = serving(refuse, |direct: &str| {
        let port: &str = direct.rsplit(':').next().unwrap();
        serving(refuse, |proxy: &str| {
            let mut cluster = json!({"server": format!("http://{server}:{port}")});
            for (name, value) in settings {
                let value: String = value.replace("PROXY", proxy.trim_start_matches("http://")).replace("PORT", port);
                match *name {
                    "proxy-url" => cluster[name] = json!(value),
                    _ => _ = command.env(name, value),
                }
            }
            let config = json!({
                "apiVersion": "v1", "kind": "Config", "current-context": "a", "users": [],
                "clusters": [{"name": "a", "cluster": cluster}], "contexts": [{"name": "a", "context": {"cluster": "a"}}],
            });
            workspace.write("config", config.to_string());
            command.env("KUBECONFIG", workspace.path().join("config")).output().unwrap()
        })
    });
    assert_ne!(proxied.is_empty(), direct.is_empty(), "{settings:?}");
    direct.is_empty()
}

#[test]
#[ignore = "needs kubectl"]
fn a_proxy_is_used_when_kubectl_uses_it() {
    let set: (&str, &str) = ("HTTP_PROXY", "http://PROXY");
    let check = |server: &str, settings: &[(&str, &str)], expected: bool| {
        let workspace = Workspace::new();
        let mut kubectl = Command::new(program("kubectl"));
        kubectl.args(["get", "--raw", "/version"]).env_clear().env("HOME", workspace.path());
        let both = [kubectl, workspace.command(&["audit", "--cluster"])];
        assert_eq!(both.map(|it| is_proxied(it, &workspace, server, settings)), [expected; 2], "{server} {settings:?}");
    };
    check(ANY, &[set], true);
    check(ANY, &[("http_proxy", "PROXY")], true);
    check(ANY, &[("HTTPS_PROXY", "http://PROXY")], false);
    check("127.0.0.1", &[set], false);
    check("localhost", &[set], false);
    for exempt in ["*", "0.0.0.0", "example.com, 0.0.0.0/8", "0.0.0.0:PORT"] {
        check(ANY, &[set, ("NO_PROXY", exempt)], false);
    }
    check(ANY, &[set, ("NO_PROXY", "0.0.0.0:1")], true);
    check("127.0.0.1", &[("proxy-url", "http://PROXY"), ("NO_PROXY", "*")], true);
}
