//! Asks QuickJS about source text and patterns, without running any of a script.

use rquickjs::context::intrinsic::{Eval, Json, RegExp, RegExpCompiler};
use rquickjs::{Context, Ctx, Function, Value};

use super::Limits;
use super::guard::Guard;
use super::sandbox::{Thrown, evaluate};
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
        ctx.json_stringify(value)?.map_or(Ok(String::new()), |json| json.to_string())
    })
}

/// The texts that a regular expression does not match.
pub(crate) fn mismatches(pattern: &str, texts: &[&str]) -> Result<Vec<String>, Thrown> {
    // Unicode mode is what JSON Schema asks for, but it refuses needless escapes such as `\-`.
    const FILTER: &str = "(pattern, texts) => {
        let expression;
        try { expression = RegExp(pattern, 'u') } catch { expression = RegExp(pattern) }
        return texts.filter((text) => !expression.test(text));
    }";
    scratch(|ctx| evaluate::<Function>(ctx, "<pattern>", FILTER)?.call((pattern, texts.to_vec())))
}

fn scratch<T>(job: impl FnOnce(&Ctx) -> rquickjs::Result<T>) -> Result<T, Thrown> {
    let (runtime, guard) = Guard::runtime(&Limits::default())?;
    let context = Context::custom::<(Eval, Json, RegExp, RegExpCompiler)>(&runtime)?;
    guard.watch(&context);
    context.with(|ctx| job(&ctx).map_err(|error| Thrown::caught(&ctx, error)))
}
