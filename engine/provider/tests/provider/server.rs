//! A loopback server that answers each request from a script.

use std::future::pending;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fanout_provider::{Api, ApiKey, Client, Endpoint, Message, Progress, Reply, Request};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use crate::wire::{KEY, model};

/// What follows the scripted bytes.
#[derive(Clone)]
pub enum Then {
    Close,
    Hang,
    Repeat(String),
}

#[derive(Clone)]
pub struct Response(pub String, pub Then);

pub fn response(status: u16, headers: &[&str], body: &str) -> Response {
    let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
    let head = format!("HTTP/1.1 {status} X\r\nconnection: close\r\n{headers}\r\n");
    Response(head + body, Then::Close)
}

pub fn stream(body: &str, then: Then) -> Response {
    Response(response(200, &["content-type: text/event-stream"], body).0, then)
}

pub struct Received {
    /// The request line and headers.
    pub head: String,
    pub body: Value,
}

pub struct Server {
    pub url: String,
    pub received: Arc<Mutex<Vec<Received>>>,
}

impl Server {
    /// The last response is repeated for any further request.
    pub async fn start(script: Vec<Response>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let received = Arc::<Mutex<Vec<Received>>>::default();
        let log = received.clone();
        tokio::spawn(async move {
            for number in 0.. {
                let mut socket = BufReader::new(listener.accept().await.unwrap().0);
                let request = read_request(&mut socket).await;
                log.lock().unwrap().push(request);
                let response = script[number.min(script.len() - 1)].clone();
                tokio::spawn(respond(socket.into_inner(), response));
            }
        });
        Self { url, received }
    }

    pub fn endpoint(&self, api: Api) -> Endpoint {
        Endpoint { key: ApiKey::new(KEY), ..Endpoint::new(api, &self.url) }
    }

    pub fn client(&self, api: Api) -> Client {
        Client::new(self.endpoint(api)).unwrap()
    }

    pub fn bodies(&self) -> Vec<Value> {
        self.received.lock().unwrap().iter().map(|request| request.body.clone()).collect()
    }
}

async fn read_request(socket: &mut BufReader<TcpStream>) -> Received {
    let mut head = String::new();
    while socket.read_line(&mut head).await.unwrap() > 2 {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    let mut body = vec![0; length.parse().unwrap()];
    socket.read_exact(&mut body).await.unwrap();
    Received { head, body: serde_json::from_slice(&body).unwrap() }
}

async fn respond(mut socket: TcpStream, Response(bytes, then): Response) -> std::io::Result<()> {
    socket.write_all(bytes.as_bytes()).await?;
    match then {
        Then::Close => Ok(()),
        Then::Hang => pending().await,
        Then::Repeat(bytes) => loop {
            tokio::time::sleep(Duration::from_millis(2)).await;
            socket.write_all(bytes.as_bytes()).await?;
        },
    }
}

/// Asks a 100-token question, with a limit of 50.
pub async fn ask_with(client: &Client, api: Api, on_progress: impl FnMut(Progress<'_>)) -> Reply {
    let (model, messages) = (model(api), [Message::User("the ".repeat(100))]);
    client.call(Request::new(&model, &messages, 50), pending(), on_progress).await
}

pub async fn ask(client: &Client) -> Reply {
    ask_with(client, Api::OpenAi, |_| {}).await
}

pub async fn client_of(response: Response) -> Client {
    Server::start(vec![response]).await.client(Api::OpenAi)
}

pub async fn reply_to(response: Response) -> Reply {
    ask(&client_of(response).await).await
}
