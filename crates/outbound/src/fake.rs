//! A scripted HTTP server on the loopback interface, for tests. It can misbehave in ways that a real
//! server library will not.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Mutex, PoisonError},
    thread,
};

/// A request as the server saw it.
#[derive(Debug, Clone)]
pub struct Seen {
    /// How many requests came before it.
    pub number: usize,
    pub method: String,
    /// Path and query.
    pub target: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Seen {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }
}

/// The bytes of a well-formed answer.
pub fn reply(status: u16, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Vec<u8> {
    let body = body.as_ref();
    let mut head = format!("HTTP/1.1 {status} \r\nconnection: close\r\ncontent-length: {}\r\n", body.len());
    head.extend(headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
    [head.as_bytes(), b"\r\n", body].concat()
}

/// Answers each request with the bytes that its script returns, then hangs up. Stops when dropped.
pub struct Server {
    address: SocketAddr,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Server {
    pub fn start(script: impl Fn(&Seen) -> Vec<u8> + Send + Sync + 'static) -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let server = Self { address: listener.local_addr()?, seen: Arc::default() };
        let (log, script) = (Arc::downgrade(&server.seen), Arc::new(script));
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (Some(log), script) = (log.upgrade(), script.clone()) else { break };
                let Ok(mut seen) = read_request(&stream) else { continue };
                let mut log = log.lock().unwrap_or_else(PoisonError::into_inner);
                seen.number = log.len();
                log.push(seen.clone());
                thread::spawn(move || stream.write_all(&script(&seen)));
            }
        });
        Ok(server)
    }

    /// `http://127.0.0.1:PORT` followed by `path`.
    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // The accepting thread stops once it wakes to find the log gone.
        self.seen = Arc::default();
        let _ = TcpStream::connect(self.address);
    }
}

fn read_request(stream: &TcpStream) -> io::Result<Seen> {
    let mut reader = BufReader::new(stream);
    let mut lines = reader.by_ref().lines().map_while(Result::ok);
    let first = lines.next().ok_or(io::ErrorKind::UnexpectedEof)?;
    let mut words = first.split(' ').map(str::to_owned);
    let mut seen = Seen {
        number: 0,
        method: words.next().unwrap_or_default(),
        target: words.next().unwrap_or_default(),
        headers: lines
            .map_while(|line| line.split_once(':').map(|(name, value)| (name.into(), value.trim().into())))
            .collect(),
        body: Vec::new(),
    };
    let length = seen.header("content-length").and_then(|length| length.parse().ok()).unwrap_or(0);
    reader.take(length).read_to_end(&mut seen.body)?;
    Ok(seen)
}
