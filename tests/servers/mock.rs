//! A Chat Completions server that does what each prompt says, and remembers what it was sent.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

/// A prompt's last line is its order: `say TEXT`, `wait` (until released), `deny` or `leak`.
#[derive(Clone)]
pub struct Mock {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
    is_released: Arc<AtomicBool>,
}

#[derive(Clone)]
pub struct Request {
    pub key: Option<String>,
    pub order: String,
}

impl Mock {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let mock = Self {
            url,
            requests: Arc::default(),
            is_released: Arc::default(),
        };
        let server = mock.clone();
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let server = server.clone();
                thread::spawn(move || server.serve(socket));
            }
        });
        mock
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    pub fn orders(&self) -> Vec<String> {
        self.requests()
            .into_iter()
            .map(|request| request.order)
            .collect()
    }

    /// Lets every `wait` end, now and from now on.
    pub fn release(&self) {
        self.is_released.store(true, Ordering::Relaxed);
    }

    fn serve(&self, mut socket: TcpStream) -> io::Result<()> {
        let request = read_request(&socket)?;
        self.requests.lock().unwrap().push(request.clone());
        let key = request.key.unwrap_or_default();
        if request.order == "deny" {
            let body = json!({"error": {"message": format!("Incorrect API key: {key}")}});
            return write!(socket, "HTTP/1.1 401 No\r\nconnection: close\r\n\r\n{body}");
        }
        write!(
            socket,
            "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n"
        )?;
        let mut send = |chunk: Value| write!(socket, "data: {chunk}\n\n");
        let text = |text: &str| json!({"choices": [{"index": 0, "delta": {"content": text}}]});
        match &*request.order {
            "wait" => {
                send(text("Partly"))?;
                wait_until("the release", || self.is_released.load(Ordering::Relaxed));
                send(text(" done"))?;
            }
            "leak" => key.chars().try_for_each(|c| send(text(&c.to_string())))?,
            order => send(text(order.trim_start_matches("say ")))?,
        }
        let usage = json!({"prompt_tokens": 100, "completion_tokens": 10});
        send(
            json!({"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}], "usage": usage}),
        )?;
        write!(socket, "data: [DONE]\n\n")
    }
}

fn read_request(socket: &TcpStream) -> io::Result<Request> {
    let mut reader = BufReader::new(socket);
    let head: Vec<_> = reader
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let header = |start: &str| head.iter().find_map(|line| line.strip_prefix(start));
    let length = header("content-length: ").and_then(|length| length.parse().ok());
    let body: Value = serde_json::from_reader(reader.take(length.unwrap_or(0)))?;
    let prompt = body["messages"]
        .as_array()
        .and_then(|messages| messages.last()?["content"].as_str());
    Ok(Request {
        key: header("authorization: Bearer ").map(Into::into),
        order: prompt
            .and_then(|text| text.lines().last())
            .unwrap_or_default()
            .into(),
    })
}

pub fn wait_until(what: &str, mut has_happened: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !has_happened() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(10));
    }
}
