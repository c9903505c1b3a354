//! Spares a run the work that the last few on its thread have done.
//!
//! A sweep runs one script on the same answers under every setting, each time in a new runtime.
//! Values cannot pass between runtimes, but QuickJS can write one as an image, which it reads
//! several times faster than it compiles code or parses JSON. Only what no script has touched is
//! written so: an image leaves some properties out, and its writer would run a script's getters.
#![expect(unsafe_code, reason = "rquickjs offers images only of modules")]

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::CString;

use rquickjs::{Ctx, Error, Function, Result, Value, qjs};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128, xxh3_128_with_seed};

/// Room for the answers of a thousand agents.
const MAX_BYTES: usize = 8 << 20;

thread_local! {
    static KEPT: RefCell<Kept> = RefCell::default();
}

#[derive(Default)]
struct Kept {
    /// By a digest of what each was made from.
    images: HashMap<u128, Vec<u8>>,
    bytes: usize,
}

/// Evaluates `code`, an expression for a function, as a sloppy-mode script.
pub(super) fn function<'js>(ctx: &Ctx<'js>, name: &str, code: &str) -> Result<Function<'js>> {
    let raw = ctx.as_raw().as_ptr();
    let key = xxh3_128_with_seed(code.as_bytes(), xxh3_64(name.as_bytes()));
    let compiled = kept(ctx, key, || {
        let (name, text) = (CString::new(name)?, [code.as_bytes(), b"\0"].concat());
        let flags = (qjs::JS_EVAL_TYPE_GLOBAL | qjs::JS_EVAL_FLAG_COMPILE_ONLY) as i32;
        // SAFETY: both texts end in a NUL, and the result is the caller's to free.
        unsafe {
            owned(
                ctx,
                qjs::JS_Eval(raw, text.as_ptr().cast(), code.len() as _, name.as_ptr(), flags),
            )
        }
    })?;
    // SAFETY: the call frees its argument, so it gets a reference of its own.
    unsafe { owned(ctx, qjs::JS_EvalFunction(raw, qjs::JS_DupValue(raw, compiled.as_raw()))) }?
        .get()
}

/// What `JSON.parse` makes of `json`.
pub(super) fn recall<'js>(ctx: Ctx<'js>, json: rquickjs::CString<'js>) -> Result<Value<'js>> {
    kept(&ctx, xxh3_128(json.as_bytes()), || ctx.json_parse(json.as_bytes()))
}

fn kept<'js>(
    ctx: &Ctx<'js>,
    key: u128,
    make: impl FnOnce() -> Result<Value<'js>>,
) -> Result<Value<'js>> {
    let read = |image: &Vec<u8>| {
        let (raw, flags) = (ctx.as_raw().as_ptr(), qjs::JS_READ_OBJ_BYTECODE as i32);
        // SAFETY: this QuickJS wrote the image, and the result is the caller's to free.
        let value =
            unsafe { owned(ctx, qjs::JS_ReadObject(raw, image.as_ptr(), image.len() as _, flags)) };
        value.map_err(|_| ctx.catch()).ok()
    };
    if let Some(value) = KEPT.with_borrow(|kept| kept.images.get(&key).and_then(read)) {
        return Ok(value);
    }
    let value = make()?;
    if let Some(image) = image_of(&value).filter(|it| it.len() <= MAX_BYTES) {
        KEPT.with_borrow_mut(|kept| {
            if kept.bytes > MAX_BYTES {
                *kept = Kept::default();
            }
            kept.bytes += image.len() + size_of::<(u128, Vec<u8>)>();
            kept.images.insert(key, image);
        });
    }
    Ok(value)
}

/// There is none if the runtime's memory or stack runs out.
fn image_of(value: &Value) -> Option<Vec<u8>> {
    let (raw, mut length) = (value.ctx().as_raw().as_ptr(), 0);
    let flags = qjs::JS_WRITE_OBJ_BYTECODE as i32;
    // SAFETY: the value belongs to the context, and a buffer that is not null holds `length` bytes.
    unsafe {
        let buffer = qjs::JS_WriteObject(raw, &raw mut length, value.as_raw(), flags);
        if buffer.is_null() {
            value.ctx().catch();
            return None;
        }
        let image = std::slice::from_raw_parts(buffer, length as usize).to_vec();
        qjs::js_free(raw, buffer.cast());
        Some(image)
    }
}

/// # Safety
/// `value` must belong to `ctx`, and nothing else may free it.
unsafe fn owned<'js>(ctx: &Ctx<'js>, value: qjs::JSValue) -> Result<Value<'js>> {
    let value = unsafe { Value::from_raw(ctx.clone(), value) };
    if value.is_exception() { Err(Error::Exception) } else { Ok(value) }
}
