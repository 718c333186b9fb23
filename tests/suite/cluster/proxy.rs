//! Stands between fluxaudit and a real API server, to disturb chosen requests.

use super::http::{Request, Response, serving};
use crate::support::Workspace;
use crate::support::server::{ADMIN, Server, kubeconfig};

/// The file in the workspace that leads to the proxy.
pub const PROXIED: [&str; 3] = ["--cluster", "--kubeconfig", "proxy.kubeconfig"];

/// What the real server answers.
pub fn pass_on(server: &Server, request: &Request) -> String {
    match forward(server, request) {
        Response::Whole(200, _, body) => body,
        _ => panic!("the server refused {request:?}"),
    }
}

fn forward(server: &Server, request: &Request) -> Response {
    let headers = ["accept", "content-type", "user-agent"].map(|name| (name, request.header(name)));
    let reply = server.forward(&request.method, &request.target, &headers, request.body.clone()).unwrap();
    Response::new(reply.code, reply.body)
}

/// Requests for which `disturb` has no answer go on to the server.
pub fn through_proxy<T>(
    server: &Server,
    workspace: &Workspace,
    disturb: impl Fn(&Request) -> Option<Response> + Sync,
    client: impl FnOnce() -> T,
) -> (T, Vec<Request>) {
    serving(
        |request| disturb(request).unwrap_or_else(|| forward(server, request)),
        |url| {
            workspace.write(PROXIED[2], kubeconfig(&[("proxied", url, ADMIN)], &server.certificate()).to_string());
            client()
        },
    )
}
