//! `catalog update`, against a server that answers as GitHub's REST API is documented to.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::http::{Request, Response, serving};
use crate::support::server::Api;
use crate::support::{Run, Workspace};

const LIST: &str = "/repos/fluxcd/flux2/releases";
const NEW_FIELD: &str = "learntField";

/// The newest release's manifests, with a field that no Kustomization has yet.
fn install_yaml() -> String {
    let mut objects: Vec<Value> =
        Workspace::new().run(&["catalog", "crds", "2.10.1"]).json()["items"].as_array().unwrap().clone();
    let crd = objects.iter_mut().find(|crd| crd["spec"]["names"]["kind"] == "Kustomization").unwrap();
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"][NEW_FIELD] =
        json!({"type": "string"});
    objects.extend(Api::flux_controllers("2.9.4", &[]));
    objects.iter().map(|object| format!("---\n{object}\n")).collect()
}

fn release(host: &str, tag: &str, content: &str) -> Value {
    let digest: String = hex::encode(Sha256::digest(content));
    let asset = json!({
        "name": "install.yaml", "size": content.len(), "digest": format!("sha256:{digest}"),
        "browser_download_url": format!("http://{host}/download/{tag}/install.yaml"),
    });
    json!({
        "tag_name": tag, "draft": false, "prerelease": tag.contains('-'),
        "published_at": "2027-02-01T10:00:00Z", "assets": [asset],
    })
}

/// Two pages of releases, each with `content` as its `install.yaml`.
fn github(request: &Request, content: &str) -> Response {
    let host = request.header("host");
    let page = |tags: &[&str]| Value::from_iter(tags.iter().map(|tag| release(host, tag, content))).to_string();
    if request.target.contains("/download/") {
        Response::new(200, content)
    } else if request.target.ends_with("page=2") {
        Response::new(200, page(&["v2.10.1", "v2.9.4", "v0.1.0"]))
    } else {
        assert!(request.target.contains(LIST), "{request:?}");
        let next = format!("<http://{host}/repositories/1/releases?per_page=100&page=2>");
        let link = format!("{next}; rel=\"next\", {next}; rel=\"last\"");
        Response::Whole(200, vec![("link", link)], page(&["v2.12.0-rc.1", "v2.11.0"]))
    }
}

fn update(workspace: &Workspace, arguments: &[&str]) -> Run {
    workspace
        .command(&[&["catalog", "update"], arguments].concat())
        .env("GITHUB_TOKEN", "the-token")
        .output()
        .unwrap()
        .into()
}

fn knows(workspace: &Workspace, version: &str) -> bool {
    workspace.run(&["catalog", "crds", version]).stdout.contains(NEW_FIELD)
}

fn downloads(requests: &[Request]) -> Vec<&str> {
    requests.iter().filter_map(|request| request.target.split_once("/download/")?.1.split('/').next()).collect()
}

#[test]
fn new_releases_are_learnt_and_partial_ones_completed_once() {
    let (workspace, content) = (Workspace::new(), install_yaml());
    assert!(!knows(&workspace, "2.10.1"));
    let (run, requests) = serving(|request| github(request, &content), |url| update(&workspace, &["--api-url", url]));
    assert_eq!(run.code, 0, "{run:?}");
    assert!(run.stdout.contains("Learnt Flux 2.11.0: its APIs and schemas, but no behaviour notes"), "{run:?}");
    assert_eq!(downloads(&requests), ["v2.10.1", "v2.11.0"]);
    assert!(knows(&workspace, "2.11.0") && knows(&workspace, "2.10.1") && !knows(&workspace, "2.9.4"));

    let (again, requests) = serving(|request| github(request, &content), |url| update(&workspace, &["--api-url", url]));
    assert_eq!(again.stdout, "The catalog is up to date, at Flux 2.11.0\n");
    assert!(downloads(&requests).is_empty());
}

#[test]
fn the_token_goes_to_the_api_and_follows_no_redirect_elsewhere() {
    let (workspace, content) = (Workspace::new(), install_yaml());
    let storage = |request: &Request| match request.target.as_str() {
        "/first" => Response::Whole(302, vec![("location", "/second".into())], String::new()),
        _ => Response::new(200, &content),
    };
    let ((run, to_api), to_storage) = serving(storage, |storage_url| {
        let api = |request: &Request| match request.target.contains("/download/") {
            true => Response::Whole(302, vec![("location", format!("{storage_url}/first"))], String::new()),
            false => github(request, &content),
        };
        serving(api, |url| update(&workspace, &["--api-url", url]))
    });
    assert_eq!(run.code, 0, "{run:?}");
    assert!(to_api.iter().all(|request| request.header("authorization") == "Bearer the-token"));
    assert_eq!(to_storage.iter().map(|request| request.header("authorization")).collect::<Vec<&str>>(), [""; 4]);
}

#[test]
fn a_mirror_is_sent_no_token() {
    let (workspace, content) = (Workspace::new(), install_yaml());
    let (run, requests) =
        serving(|request| github(request, &content), |url| update(&workspace, &["--mirror", &format!("{url}/gh/")]));
    assert!(run.code == 0 && knows(&workspace, "2.11.0"), "{run:?}");
    assert!(requests[0].target.starts_with(&format!("/gh{LIST}")));
    assert!(requests.iter().all(|request| request.header("authorization").is_empty()));
}

#[test]
fn requests_go_through_the_proxy_of_the_environment() {
    let (workspace, content) = (Workspace::new(), install_yaml());
    let ((run, proxied), direct) = serving(
        |_| Response::new(404, ""),
        |api| {
            serving(
                |request| github(request, &content),
                |proxy| {
                    Run::from(
                        workspace
                            .command(&["catalog", "update", "--api-url", api])
                            .env("HTTP_PROXY", proxy)
                            .output()
                            .unwrap(),
                    )
                },
            )
        },
    );
    assert_eq!((run.code, proxied.len(), direct.len()), (0, 4, 0), "{run:?}");
}

#[test]
fn a_short_rate_limit_is_waited_out_and_a_long_one_reported() {
    let (workspace, content, asked) = (Workspace::new(), install_yaml(), AtomicUsize::new(0));
    let reset = (jiff::Timestamp::now().as_second() + 1800).to_string();
    let exhausted = |_: &Request| {
        Response::Whole(
            403,
            vec![("x-ratelimit-remaining", "0".into()), ("x-ratelimit-reset", reset.clone())],
            "{}".into(),
        )
    };
    let (run, requests) = serving(exhausted, |url| workspace.run(&["catalog", "update", "--api-url", url]));
    assert!(run.code == 2 && run.stderr.contains("rate limit") && run.stderr.contains("GITHUB_TOKEN"), "{run:?}");
    assert_eq!(requests.len(), 1);

    let busy_once = |request: &Request| match asked.fetch_add(1, Ordering::SeqCst) {
        0 => Response::Whole(429, vec![("retry-after", "1".into())], String::new()),
        _ => github(request, &content),
    };
    assert_eq!(serving(busy_once, |url| update(&workspace, &["--api-url", url])).0.code, 0);
}

#[test]
fn a_failed_download_leaves_the_old_catalog_whole() {
    let (workspace, content) = (Workspace::new(), install_yaml());
    workspace.write("install.yaml", &content);
    assert_eq!(update(&workspace, &["--file", "install.yaml", "--release", "2.10.0"]).code, 0);
    let altered = content.replace(NEW_FIELD, "learntFjeld");
    let loops = || Response::Whole(302, vec![("location", "/download/v2.11.0/again".into())], String::new());
    let failures: [(&str, &(dyn Fn() -> Response + Sync)); 5] = [
        ("cannot get", &|| Response::Cut(content.clone())),
        ("404", &|| Response::new(404, "")),
        ("bytes arrived", &|| Response::new(200, "<html>Sign in</html>")),
        ("SHA-256", &|| Response::new(200, &altered)),
        ("redirects more than", &loops),
    ];
    for (cause, failure) in failures {
        let answer = |request: &Request| {
            if request.target.contains("/v2.11.0/") { failure() } else { github(request, &content) }
        };
        let (run, _) = serving(answer, |url| update(&workspace, &["--api-url", url]));
        assert!(run.code == 2 && run.stderr.contains(cause) && run.stderr.contains("unchanged"), "{cause}: {run:?}");
        assert!(knows(&workspace, "2.10.0") && !knows(&workspace, "2.10.1"), "{cause}");
    }
}

#[test]
fn a_local_file_must_be_whole() {
    let content = install_yaml();
    let workspace =
        Workspace::with(&[("cut.yaml", &content[..content.find("\n---").unwrap()]), ("whole.yaml", &content)]);
    let run = update(&workspace, &["--file", "cut.yaml", "--release", "2.11.0"]);
    assert!(run.code == 2 && run.stderr.contains("cut.yaml") && !knows(&workspace, "2.11.0"), "{run:?}");
    assert_eq!(update(&workspace, &["--file", "whole.yaml", "--release", "2.11.0"]).code, 0);
    assert!(knows(&workspace, "2.11.0"));
}

#[test]
fn a_damaged_cache_is_named_and_replaced() {
    let workspace =
        Workspace::with(&[("cache/fluxaudit/catalog.json", "{\"formatV"), ("install.yaml", &install_yaml())]);
    let run = |arguments: &[&str]| -> Run {
        workspace.command(arguments).env("XDG_CACHE_HOME", workspace.path().join("cache")).output().unwrap().into()
    };
    let damaged = run(&["catalog", "crds", "2.6"]);
    assert!(damaged.code == 0 && damaged.stderr.contains("catalog.json"), "{}", damaged.stderr);
    assert_eq!(run(&["catalog", "update", "--file", "install.yaml", "--release", "2.11.0"]).code, 0);
    assert_eq!(run(&["catalog", "crds", "2.11"]).stderr, "");
}
