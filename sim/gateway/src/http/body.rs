//! Response bodies: whole, or streamed at the gateway's pace to the gateway's ending.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use fanout_core::Micros;
use hyper::body::{Bytes, Frame, SizeHint};
use tokio::time::{Instant, Sleep};

use super::reply::Reply;
use super::state::AdmittedCall;
use crate::Ending;

/// Tokens that fall due within this time are sent together.
const TICK: Micros = Micros::millis(20);

pub(super) struct Body {
    /// Bytes to send now.
    ready: Option<Bytes>,
    rest: Option<Box<Streaming>>,
}

impl From<String> for Body {
    fn from(text: String) -> Self {
        Self { ready: Some(text.into()), rest: None }
    }
}

/// What follows a body's first bytes.
pub(super) struct Streaming {
    timer: Pin<Box<Sleep>>,
    next: Next,
}

enum Next {
    Tokens(AdmittedCall, Reply),
    End(#[expect(dead_code, reason = "held for its drop")] AdmittedCall, Reply),
    /// Holds the call's place until the client hangs up.
    Silence(#[expect(dead_code, reason = "held for its drop")] AdmittedCall),
    Break,
}

impl Streaming {
    /// The events of a call whose first token is due.
    pub fn events(call: AdmittedCall, mut reply: Reply) -> Body {
        let mut events = String::with_capacity(4096);
        reply.write_start(&mut events);
        Self::advance(call, reply, events)
    }

    /// Half of `text`, and then a broken connection.
    pub fn first_half(mut text: String) -> Body {
        text.truncate(text.floor_char_boundary(text.len() / 2));
        Self::then(text, TICK, Next::Break)
    }

    /// `events` and all else that is due.
    fn advance(call: AdmittedCall, mut reply: Reply, mut events: String) -> Body {
        let (admission, served) = (call.admission, call.served());
        let due = admission.usage_after(served).output;
        reply.write_tokens(due.max(1).min(admission.usage.output), &mut events);
        if served < admission.duration {
            let per_token =
                (admission.duration - admission.first_token).0 / admission.usage.output.max(1);
            let wait = TICK.max(Micros(per_token)).min(admission.duration - served);
            return Self::then(events, wait, Next::Tokens(call, reply));
        }
        match admission.ending {
            Ending::Hang => Self::then(events, Micros::ZERO, Next::Silence(call)),
            // The pause lets the last bytes out before the connection goes.
            Ending::Cut | Ending::ServerError => Self::then(events, TICK, Next::Break),
            Ending::Complete | Ending::ErrorFinish => match call.relay() {
                Micros::ZERO => Self::end(reply, events),
                backlog => Self::then(events, backlog, Next::End(call, reply)),
            },
        }
    }

    fn end(mut reply: Reply, mut events: String) -> Body {
        reply.write_end(&mut events);
        events.into()
    }

    fn then(text: String, wait: Micros, next: Next) -> Body {
        let timer = Box::pin(tokio::time::sleep_until(
            Instant::now() + wait.min(Micros::secs(3600)).into(),
        ));
        Body {
            ready: (!text.is_empty()).then(|| text.into()),
            rest: Some(Box::new(Self { timer, next })),
        }
    }
}

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        loop {
            if let Some(bytes) = self.ready.take() {
                return Poll::Ready(Some(Ok(Frame::data(bytes))));
            }
            if let Some(rest) = &mut self.rest {
                ready!(rest.timer.as_mut().poll(context));
            }
            match self
                .rest
                .take_if(|rest| !matches!(rest.next, Next::Silence(_)))
                .map(|rest| rest.next)
            {
                Some(Next::Tokens(call, reply)) => {
                    *self = Streaming::advance(call, reply, String::new())
                }
                Some(Next::End(_, reply)) => *self = Streaming::end(reply, String::new()),
                Some(_) => return Poll::Ready(Some(Err(io::ErrorKind::ConnectionAborted.into()))),
                None if self.rest.is_some() => return Poll::Pending,
                None => return Poll::Ready(None),
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        self.ready.is_none() && self.rest.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        match self.rest {
            Some(_) => SizeHint::default(),
            None => SizeHint::with_exact(self.ready.as_ref().map_or(0, |bytes| bytes.len() as u64)),
        }
    }
}
