//! One request to an API server, with deadlines and bounded retries.

use std::cell::{Cell, RefCell};
use std::error::Error;
use std::time::Duration;

use http::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER, USER_AGENT};
use http::{Method, Request};
use http_body_util::BodyExt;
use kube::client::{AuthError, Body};
use tokio::time::{sleep, timeout};

use super::fault::Fault;

pub const JSON: &str = "application/json";

const ATTEMPTS: u32 = 3;
const THROTTLED_ATTEMPTS: u32 = 8;
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// An answer that keeps arriving may take this many timeouts in all.
const SLOW_ANSWER_TIMEOUTS: u32 = 10;
const LARGEST_ANSWER: usize = 1 << 30;
/// After this many requests in a row without an answer, the rest fail at once.
const FAILURES_BEFORE_GIVING_UP: u32 = 4;

/// A media type, and a body.
pub type Content<'c> = (&'c str, &'c str);

pub struct Transport {
    client: kube::Client,
    timeout: Duration,
    failures_in_a_row: Cell<u32>,
    given_up: RefCell<Option<Fault>>,
}

pub struct Answer {
    pub code: u16,
    retry_after: Option<Duration>,
    pub body: Vec<u8>,
}

impl Transport {
    pub fn new(client: kube::Client, timeout: Duration) -> Self {
        Self { client, timeout, failures_in_a_row: Cell::new(0), given_up: RefCell::new(None) }
    }

    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    pub async fn get(&self, path: &str, accept: &str) -> Result<Vec<u8>, Fault> {
        self.send(Method::GET, path, accept, "").await
    }

    /// The patch must test the `resourceVersion`, which makes it safe to send twice.
    pub async fn json_patch(&self, path: &str, patch: &serde_json::Value) -> Result<Vec<u8>, Fault> {
        self.send(Method::PATCH, path, JSON, &patch.to_string()).await
    }

    /// The one way to send an object. The server stores nothing, whatever it answers.
    pub async fn dry_run(
        &self,
        method: Method,
        path: &str,
        query: &str,
        content: Content<'_>,
    ) -> Result<Answer, Fault> {
        let path: String = format!("{path}?dryRun=All&{query}");
        for attempt in 1.. {
            if let Some(fault) = self.given_up.borrow().clone() {
                return Err(fault);
            }
            let answer: Answer =
                self.exchange(&method, &path, JSON, content).await.inspect_err(|fault| self.count(fault))?;
            if answer.code != 429 || attempt >= THROTTLED_ATTEMPTS {
                self.failures_in_a_row.set(0);
                return Ok(answer);
            }
            sleep(answer.retry_after.unwrap_or(FIRST_PAUSE).min(LONGEST_PAUSE)).await;
        }
        Err(self.stalled())
    }

    async fn send(&self, method: Method, path: &str, accept: &str, body: &str) -> Result<Vec<u8>, Fault> {
        let mut attempt: u32 = 0;
        loop {
            if let Some(fault) = self.given_up.borrow().clone() {
                return Err(fault);
            }
            attempt += 1;
            let exchange = timeout(
                self.timeout * SLOW_ANSWER_TIMEOUTS,
                self.exchange(&method, path, accept, ("application/json-patch+json", body)),
            );
            let (fault, retry_after) = match exchange.await.unwrap_or_else(|_| Err(self.stalled())) {
                Ok(answer) if (200..300).contains(&answer.code) => {
                    self.failures_in_a_row.set(0);
                    return Ok(answer.body);
                }
                Ok(answer) => (Fault::of_response(answer.code, &answer.body), answer.retry_after),
                Err(fault) => (fault, None),
            };
            let allowed = match fault {
                Fault::Refused { code: 429, .. } => THROTTLED_ATTEMPTS,
                Fault::Refused { code: 500 | 502..=504, .. } | Fault::Connection(_) => ATTEMPTS,
                _ => 1,
            };
            if attempt >= allowed {
                self.count(&fault);
                return Err(fault);
            }
            sleep(retry_after.unwrap_or(FIRST_PAUSE * 2u32.pow(attempt - 1)).min(LONGEST_PAUSE)).await;
        }
    }

    fn count(&self, fault: &Fault) {
        let unanswered =
            matches!(fault, Fault::Connection(_) | Fault::Credentials(_) | Fault::Refused { code: 429, .. });
        self.failures_in_a_row.set(if unanswered { self.failures_in_a_row.get() + 1 } else { 0 });
        if self.failures_in_a_row.get() >= FAILURES_BEFORE_GIVING_UP {
            self.given_up.replace(Some(fault.clone()));
        }
    }

    async fn exchange(
        &self,
        method: &Method,
        path: &str,
        accept: &str,
        (media_type, body): Content<'_>,
    ) -> Result<Answer, Fault> {
        let mut request = Request::builder().method(method).uri(path).header(ACCEPT, accept);
        request = request.header(USER_AGENT, concat!("fluxaudit/", env!("CARGO_PKG_VERSION")));
        if !body.is_empty() {
            request = request.header(CONTENT_TYPE, media_type);
        }
        let request = request.body(Body::from(body.as_bytes().to_vec()));
        let request = request.map_err(|error| Fault::Malformed(error.to_string()))?;

        let response = timeout(self.timeout, self.client.send(request)).await.map_err(|_| self.stalled())?;
        let (head, mut stream) = response.map_err(|error| fault_of(&error))?.into_parts();
        let mut body: Vec<u8> = Vec::new();
        while let Some(frame) = timeout(self.timeout, stream.frame()).await.map_err(|_| self.stalled())? {
            body.extend_from_slice(&frame.map_err(|error| fault_of(&error))?.into_data().unwrap_or_default());
            if body.len() > LARGEST_ANSWER {
                return Err(Fault::Malformed(format!("it is over the limit of {} MiB", LARGEST_ANSWER >> 20)));
            }
        }
        tracing::debug!("{method} {path}: {}, {} bytes", head.status.as_u16(), body.len());
        let seconds = head.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.trim().parse().ok());
        Ok(Answer { code: head.status.as_u16(), retry_after: seconds.map(Duration::from_secs), body })
    }

    fn stalled(&self) -> Fault {
        Fault::Connection(format!("the server sent nothing for {:?}; --request-timeout allows longer", self.timeout))
    }
}

pub fn fault_of(error: &kube::Error) -> Fault {
    let causes = || std::iter::successors(Some(error as &(dyn Error + 'static)), |cause| (*cause).source());
    // A plugin's output may hold a token, so it is never quoted.
    match causes().find_map(|cause| cause.downcast_ref::<AuthError>()) {
        Some(AuthError::AuthExecRun { cmd, out }) => {
            Fault::Credentials(format!("the credential plugin `{cmd}` failed ({})", out.status))
        }
        Some(AuthError::AuthExecParse(_)) => {
            Fault::Credentials("the credential plugin printed no credentials".to_owned())
        }
        Some(AuthError::AuthExecStart(cause)) => {
            Fault::Credentials(format!("the credential plugin cannot start: {cause}"))
        }
        Some(other) => Fault::Credentials(other.to_string()),
        None => {
            let root = causes().last().map(ToString::to_string).unwrap_or_default();
            Fault::Connection(format!("the connection failed: {root}"))
        }
    }
}
