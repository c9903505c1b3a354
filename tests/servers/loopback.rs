//! Just enough of an HTTP server for the mock models.

use std::io::{self, BufRead, BufReader, Read};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use serde_json::Value;

pub struct Request {
    pub key: Option<String>,
    pub body: Value,
}

/// Answers each request on a thread of its own, and gives the server's URL.
pub fn serve(
    answer: impl Fn(Request, TcpStream) -> io::Result<()> + Send + Sync + 'static,
) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let answer = Arc::new(answer);
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let answer = answer.clone();
            thread::spawn(move || answer(read_request(&socket)?, socket));
        }
    });
    url
}

fn read_request(socket: &TcpStream) -> io::Result<Request> {
    let mut reader = BufReader::new(socket);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let header = |start: &str| head.iter().find_map(|line| line.strip_prefix(start));
    let length = header("content-length: ").and_then(|length| length.parse().ok());
    Ok(Request {
        key: header("authorization: Bearer ").map(Into::into),
        body: serde_json::from_reader(reader.take(length.unwrap_or(0)))?,
    })
}
