//! A QuickJS runtime with limits on memory, stack and computing time.

use std::sync::Arc;

use fanout_core::source::Diagnostic;
use rquickjs::context::EvalOptions;
use rquickjs::context::intrinsic::{
    Date, Eval, Json, MapSet, Promise, Proxy, RegExp, RegExpCompiler, TypedArrays,
};
use rquickjs::{Coerced, Context, Ctx, FromJs, Runtime, Value};

use super::Limits;
use super::guard::Guard;
use super::rejections::Rejections;
use crate::Script;

const MAX_LINE_BYTES: usize = 4096;

/// The language, less `performance` (a clock) and `WeakRef` (which shows when memory is collected).
type Intrinsics = (Date, Eval, RegExpCompiler, RegExp, Json, Proxy, MapSet, TypedArrays, Promise);

pub(super) struct Sandbox {
    runtime: Runtime,
    pub guard: Arc<Guard>,
    pub rejections: Rejections,
}

impl Sandbox {
    /// A sandbox, and its first set of globals.
    pub fn new(limits: &Limits) -> rquickjs::Result<(Self, Context)> {
        let (runtime, guard) = Guard::runtime(limits)?;
        let rejections = Rejections::default();
        runtime.set_host_promise_rejection_tracker(Some(rejections.tracker()));
        let sandbox = Self { runtime, guard, rejections };
        let context = sandbox.context()?;
        sandbox.guard.clone().watch(&context);
        Ok((sandbox, context))
    }

    /// A fresh set of globals.
    pub fn context(&self) -> rquickjs::Result<Context> {
        Context::custom::<Intrinsics>(&self.runtime)
    }
}

/// A script's text, cut to a length that a terminal and a journal can bear.
pub(super) fn shortened(mut text: String) -> String {
    if text.len() > MAX_LINE_BYTES {
        text.replace_range(text.floor_char_boundary(MAX_LINE_BYTES).., "…");
    }
    text
}

/// Evaluates `code` as a sloppy-mode script, which is what both dialects run.
pub(super) fn evaluate<'js, T: FromJs<'js>>(
    ctx: &Ctx<'js>,
    name: &str,
    code: &str,
) -> rquickjs::Result<T> {
    let mut options = EvalOptions::default();
    options.strict = false;
    options.filename = Some(name.to_owned());
    ctx.eval_with_options(code, options)
}

/// A JavaScript exception, taken out of the runtime.
#[derive(Debug)]
pub(crate) struct Thrown {
    pub message: String,
    pub stack: String,
}

impl Thrown {
    pub(super) fn caught(ctx: &Ctx, error: rquickjs::Error) -> Self {
        if error.is_exception() { Self::of(&ctx.catch()) } else { error.into() }
    }

    /// The exception at its place in the script that threw it.
    pub(super) fn within(self, script: &Script) -> Diagnostic {
        script.at_stack(&self.stack, shortened(self.message))
    }

    /// Puts some words before the message.
    pub(super) fn after(self, words: &str) -> Self {
        Self { message: format!("{words}: {}", self.message), ..self }
    }

    pub(super) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), stack: String::new() }
    }

    pub(super) fn of(value: &Value) -> Self {
        let stack = value.as_object().and_then(|error| error.get("stack").ok());
        let plain_object = value.is_object() && !value.is_error();
        let json = plain_object
            .then(|| value.ctx().json_stringify(value).ok()??.to_string().ok())
            .flatten();
        let message = json.or_else(|| value.get::<Coerced<String>>().ok().map(|text| text.0));
        Self {
            message: message.unwrap_or_else(|| "an error with no message".into()),
            stack: stack.unwrap_or_default(),
        }
    }
}

impl From<rquickjs::Error> for Thrown {
    fn from(error: rquickjs::Error) -> Self {
        Self::new(error.to_string())
    }
}
