//! A small HTTP server on loopback, for answers that no real server gives on demand.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub target: String,
    /// By lower-case name.
    pub headers: HashMap<String, String>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    pub fn lists(&self, plural: &str) -> bool {
        self.target.contains(&format!("/{plural}?limit="))
    }
}

pub enum Response {
    Whole(u16, Vec<(&'static str, String)>, String),
    /// A file, with code 200.
    Bytes(Vec<u8>),
    /// Promises this body, sends half, and hangs up.
    Cut(String),
    /// Sends these bytes, then nothing until the client leaves.
    Stall(&'static str),
}

impl Response {
    pub fn new(code: u16, body: impl ToString) -> Self {
        Self::Whole(code, Vec::new(), body.to_string())
    }
}

/// Serves for as long as `client` runs, which is given the server's URL. Also returns the requests that came.
pub fn serving<T>(answer: impl Fn(&Request) -> Response + Sync, client: impl FnOnce(&str) -> T) -> (T, Vec<Request>) {
    struct Stopper<'s>(&'s AtomicBool, &'s TcpListener);
    impl Drop for Stopper<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::SeqCst);
            _ = TcpStream::connect(self.1.local_addr().unwrap());
        }
    }

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (stopped, requests): (AtomicBool, Mutex<Vec<Request>>) = Default::default();
    let serve = |mut stream: TcpStream| {
        let Some(request) = read_request(&stream) else { return };
        requests.lock().unwrap().push(request.clone());
        _ = write_response(&mut stream, answer(&request));
    };
    let result = std::thread::scope(|scope| {
        scope.spawn(|| {
            for stream in listener.incoming().take_while(|_| !stopped.load(Ordering::SeqCst)) {
                scope.spawn(|| serve(stream.unwrap()));
            }
        });
        let _stopper = Stopper(&stopped, &listener);
        client(&format!("http://{}", listener.local_addr().unwrap()))
    });
    (result, requests.into_inner().unwrap())
}

/// The URL of a port that is ours, and refuses connections for as long as the sockets live.
pub fn refusing_url() -> (String, [TcpStream; 2]) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    (format!("https://{}", client.local_addr().unwrap()), [client, listener.accept().unwrap().0])
}

fn read_request(stream: &TcpStream) -> Option<Request> {
    let mut input = BufReader::new(stream);
    let head: Vec<String> = input.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let mut start = head.first()?.split(' ').map(str::to_owned);
    let headers = head[1..].iter().filter_map(|line| line.split_once(": "));
    let headers: HashMap<String, String> = headers.map(|(name, value)| (name.to_lowercase(), value.into())).collect();
    let mut body: Vec<u8> = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    input.read_exact(&mut body).ok()?;
    Some(Request { method: start.next()?, target: start.next()?, headers, body })
}

fn write_response(stream: &mut TcpStream, response: Response) -> std::io::Result<()> {
    let head =
        |code: u16, length: usize| format!("HTTP/1.1 {code} X\r\nconnection: close\r\ncontent-length: {length}\r\n");
    match response {
        Response::Whole(code, headers, body) => {
            let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
            stream.write_all(format!("{}{headers}\r\n{body}", head(code, body.len())).as_bytes())
        }
        Response::Bytes(body) => {
            stream.write_all(&[format!("{}\r\n", head(200, body.len())).into_bytes(), body].concat())
        }
        Response::Cut(body) => {
            stream.write_all(format!("{}\r\n", head(200, body.len())).as_bytes())?;
            stream.write_all(&body.as_bytes()[..body.len() / 2])
        }
        Response::Stall(start) => {
            stream.write_all(start.as_bytes())?;
            stream.read(&mut [0]).map(drop)
        }
    }
}
