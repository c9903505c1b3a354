//! A Chat Completions server that does what each prompt says, and remembers what it was sent.

use std::io::{self, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::loopback;
use crate::scripted::texts;

/// A prompt's last line is its order: `say TEXT`, `wait` (until released), `deny` or `leak`.
#[derive(Clone, Default)]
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
        let mock = Self::default();
        let server = mock.clone();
        let url = loopback::serve(move |loopback::Request { key, body }, socket| {
            let order = texts(&body, "user")[0].lines().last().unwrap().into();
            server.serve(Request { key, order }, socket)
        });
        Self { url, ..mock }
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    pub fn orders(&self) -> Vec<String> {
        self.requests().into_iter().map(|request| request.order).collect()
    }

    /// Lets every `wait` end, now and from now on.
    pub fn release(&self) {
        self.is_released.store(true, Ordering::Relaxed);
    }

    fn serve(&self, request: Request, mut socket: TcpStream) -> io::Result<()> {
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

pub fn wait_until(what: &str, mut has_happened: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !has_happened() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(10));
    }
}
