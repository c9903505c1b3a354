//! Asks QuickJS about source text without running any of it.

use rquickjs::context::intrinsic::{Eval, Json, RegExp, RegExpCompiler};
use rquickjs::{Context, Ctx, Runtime, Value};

use super::sandbox::{STACK_BYTES, Thrown, evaluate};
use crate::source::PROGRAM_NAME;

/// Checks a program's syntax.
pub(crate) fn syntax(program: &str) -> Result<(), Thrown> {
    // The whole text is compiled before its first statement runs, and that statement ends it.
    const COMPILED: &str = "compiled";
    let guarded = format!("throw '{COMPILED}';{program}");
    match scratch(|ctx| evaluate::<()>(ctx, PROGRAM_NAME, &guarded)) {
        Err(thrown) if thrown.message != COMPILED => Err(thrown),
        _ => Ok(()),
    }
}

/// Converts a literal, already known to be pure data, to JSON.
pub(crate) fn literal(literal: &str) -> Result<String, Thrown> {
    scratch(|ctx| {
        let value: Value = evaluate(ctx, "<meta>", &format!("({literal})"))?;
        ctx.json_stringify(value)?
            .map_or(Ok(String::new()), |json| json.to_string())
    })
}

fn scratch<T>(job: impl FnOnce(&Ctx) -> rquickjs::Result<T>) -> Result<T, Thrown> {
    let runtime = Runtime::new()?;
    runtime.set_max_stack_size(STACK_BYTES);
    let context = Context::custom::<(Eval, Json, RegExp, RegExpCompiler)>(&runtime)?;
    context.with(|ctx| job(&ctx).map_err(|error| Thrown::caught(&ctx, error)))
}
