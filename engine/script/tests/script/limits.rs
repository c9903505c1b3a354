use std::time::Duration;

use fanout_script::{ErrorKind, Limits};
use serde_json::json;

use crate::harness::*;

fn limited(body: &str, limits: Limits) -> Played {
    let mut options = options();
    options.limits = limits;
    play_with(body, options)
}

#[test]
fn no_alias_reaches_the_clock_or_randomness() {
    for alias in [
        "const m = Math; m['ran' + 'dom']()",
        "const d = Date; d.now()",
        "const d = Date; d()",
        "const d = Date; new d",
        "new Date(...[])",
        "new (new Date(0).constructor)()",
        "class Later extends Date {}; new Later()",
        "Reflect.construct(Date, [])",
        "eval('Da' + 'te.now()')",
        "Function('return Math.random')()()",
    ] {
        assert!(error(alias).to_string().contains("is not allowed"), "{alias}");
    }
}

#[test]
fn the_outside_world_is_absent() {
    let present = "return ['require', 'fetch', 'performance', 'crypto', 'std', 'os', 'WeakRef'].filter((name) => name in globalThis)";
    assert_eq!(value(present), json!([]));
    assert_eq!(error("await eval('imp' + 'ort(\"fs\")')").kind, ErrorKind::Threw);
}

#[test]
fn endless_computing_is_stopped_however_it_is_written() {
    let limits = Limits { compute: Duration::from_millis(100), ..Limits::default() };
    for body in [
        "while (true) {}",
        "await agent('a'); while (true) try { for (;;); } catch {}",
        "while (true) await null",
        "await parallel([() => { for (;;); }]); return 1",
        "const again = () => Promise.resolve().then(again); again(); await agent('a')",
        "for (;;) new Promise(() => { for (;;); })",
        "for (;;) (async () => { for (;;); })()",
        "/(a+)+b/.test('a'.repeat(99))",
        "throw { toJSON() { for (;;); } }",
    ] {
        assert_eq!(limited(body, limits).result.unwrap_err().kind, ErrorKind::Compute, "{body}");
    }
    assert_eq!(position(&limited("\n\nwhile (true) log", limits).result.unwrap_err()).0, 4);
}

#[test]
fn waiting_is_not_computing() {
    let mut options = options();
    options.limits.compute = Duration::from_millis(500);
    let mut run = fanout_script::Run::start(
        &script("await agent('a'); for (let i = 0; i < 3e4; i++); return 1"),
        options,
    );
    let Some(fanout_script::Output::Agent(call)) = run.poll() else { panic!("no call") };
    std::thread::sleep(Duration::from_millis(600));
    run.reply(call.id, fanout_script::Reply::Failed, 0);
    assert_eq!(run.ending(), Some(Ok(Some("1"))));
}

#[test]
fn a_script_that_outgrows_its_memory_is_stopped() {
    let limits = Limits { memory_bytes: 4 << 20, ..Limits::default() };
    for body in [
        "const all = []; for (;;) all.push('x'.repeat(1e5) + all.length)",
        "const all = []; for (;;) all.push({})",
        "const all = []; for (;;) try { all.push([]) } catch {}",
        "globalThis.all = []; for (;;) all.push({})",
        "await parallel([() => new Array(1e7).fill(0)]); return 1",
        "const big = 'x'.repeat(1e6); for (let i = 0; i < 99; i++) agent(big)",
    ] {
        assert_eq!(limited(body, limits).result.unwrap_err().kind, ErrorKind::Memory, "{body}");
    }
}

#[test]
fn endless_recursion_is_an_error() {
    assert!(error("const f = () => f() + 1; f()").to_string().contains("stack"));
}

#[test]
fn awaiting_what_cannot_come_is_stopped() {
    assert_eq!(error("await agent('a'); await new Promise(() => {})").kind, ErrorKind::Stuck);
    assert_eq!(
        error("await new Promise((r) => clearTimeout(setTimeout(r, 5)))").kind,
        ErrorKind::Stuck
    );
}

#[test]
fn agents_items_and_timers_are_limited() {
    let played = play("for (;;) await agent('a')");
    assert_eq!(played.calls.len(), 1000);
    assert!(played.result.unwrap_err().to_string().contains("limit of 1000 agents"));
    assert_eq!(value("return (await pipeline(Array(4096), () => 1)).length"), 4096);
    assert!(error("await pipeline(Array(4097), () => 1)").to_string().contains("at most 4096"));
    let limits = Limits { timers: 50, ..Limits::default() };
    assert_eq!(
        limited("for (;;) await new Promise((r) => setTimeout(r))", limits)
            .result
            .unwrap_err()
            .kind,
        ErrorKind::Timers
    );
}

#[test]
fn a_throw_shows_the_scripts_own_place_and_sends_nothing_more() {
    let played =
        play("const r = await agent('fail')\nagent('unread')\nconst é = 'é'; return r.length");
    let error = played.result.unwrap_err();
    assert_eq!(position(&error), (4, 23), "{error}");
    assert_eq!(played.calls.len(), 1);
    assert_eq!(crate::harness::error("throw { code: 7 }").diagnostic.message(), r#"{"code":7}"#);
    assert_eq!(crate::harness::error("throw null").kind, ErrorKind::Threw);
}

#[test]
fn a_stuck_script_is_shown_its_promise() {
    let stuck = error(
        "const gate = new Promise(() => {})
        await new Promise((resolve) => setTimeout(resolve, 5))
        await Promise.all([agent('a'), gate])",
    );
    assert_eq!((stuck.kind, position(&stuck).0), (ErrorKind::Stuck, 2));
}

#[test]
fn watched_promises_are_still_promises() {
    let body = "class Mine extends Promise {}
        const own = new Promise((resolve) => resolve(1))
        return [
            agent('a') instanceof Promise,
            Promise.resolve(own) === own,
            Mine.resolve(1).then() instanceof Mine,
            await new Promise(() => { throw true }).catch((error) => error),
        ]";
    assert_eq!(value(body), serde_json::json!([true, true, true, true]));
}
