//! What the supervisor's processes and fanout say to each other, as JSON lines.

use std::io::{self, BufRead, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) fn line(message: &impl Serialize) -> io::Result<String> {
    Ok(serde_json::to_string(message)? + "\n")
}

pub(crate) fn send(mut to: impl Write, message: &impl Serialize) -> io::Result<()> {
    to.write_all(line(message)?.as_bytes())
}

/// Fails at the end of the input.
pub(crate) fn receive<T: DeserializeOwned>(from: impl BufRead) -> io::Result<T> {
    let line = from.lines().next().ok_or_else(|| io::Error::other("a helper process has ended"));
    Ok(serde_json::from_str(&line??)?)
}

pub(crate) fn reply(to: impl Write, answer: &impl Serialize) -> io::Result<()> {
    send(to, &Ok::<_, ()>(answer))
}

/// What a helper gave to [`reply`], or the error that ended it.
pub(crate) fn answer<T: DeserializeOwned>(from: impl BufRead) -> io::Result<T> {
    receive::<Result<T, String>>(from)?.map_err(io::Error::other)
}
