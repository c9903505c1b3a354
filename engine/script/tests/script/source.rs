use fanout_core::source::Diagnostic;

use crate::harness::*;

fn refusal(text: &str) -> Diagnostic {
    parse(text).expect_err(text).iter().next().unwrap().clone()
}

#[test]
fn meta_is_read_without_running_anything() {
    let text = "// first\n/* second */ export const meta = {
        name: `a`, 'description': \"b\\u0021\", whenToUse: 'c', other: [-1.5e-3, null, true,],
        phases: [{ title: 'One', detail: 'd' }, { title: 'Two' }], };\nwhile (true) {}";
    let script = parse(text).unwrap();
    let meta = script.meta();
    assert_eq!(
        (&*meta.name, &*meta.description, meta.when_to_use.as_deref()),
        ("a", "b!", Some("c"))
    );
    assert_eq!(meta.phases, ["One", "Two"]);
}

#[test]
fn meta_must_be_a_pure_literal() {
    for member in [
        "x: y",
        "x: f()",
        "x: 'a' + 'b'",
        "x: `${1}`",
        "...{}",
        "['x']: 1",
        "x() {}",
        "x",
        "x: [1,,2]",
        "__proto__: {}",
        "'constructor': 1",
        "x: /a/",
        "x: -y",
    ] {
        let error =
            refusal(&format!("export const meta = {{ name: 'a', description: 'b',\n{member} }}"));
        assert_eq!(error.position().unwrap().0, 2, "{member}: {error}");
    }
    assert!(
        refusal(&format!("export const meta = {}", "[".repeat(100_000)))
            .to_string()
            .contains("nested")
    );
}

#[test]
fn meta_must_come_first_and_be_complete() {
    assert!(refusal("").to_string().contains("must begin"));
    assert!(refusal(&format!("const a = 1\n{META}")).to_string().contains("must begin"));
    assert!(refusal("export const meta = { name: 'a' }").to_string().contains("meta.description"));
    assert!(
        refusal("export const meta = { name: ' ', description: 'b' }")
            .to_string()
            .contains("meta.name")
    );
    assert!(refusal("export const meta = { name: 'a',").to_string().contains("ends inside"));
}

#[test]
fn wrappings_and_line_endings_keep_positions() {
    for (before, after) in
        [("\u{feff}\n", ""), ("```js\n", "\n```\n"), ("#!/usr/bin/env fanout\n", "")]
    {
        let text = |body| format!("{before}{META}{body}{after}").replace('\n', "\r\n");
        parse(&text("return 1")).unwrap();
        assert_eq!(refusal(&text("let a = ;")).position().unwrap(), (3, 9));
    }
}

#[test]
fn an_unclosed_block_is_reported_inside_the_script() {
    assert_eq!(refusal(&format!("{META}if (1) {{\nlog(1)\n")).position().unwrap().0, 3);
}

#[test]
fn what_is_forbidden_is_refused_where_it_stands() {
    for (code, column) in [
        ("Date.now()", 1),
        ("let t = new Date()", 13),
        ("new Date", 5),
        ("Date()", 1),
        ("const r = Math.random", 11),
        ("Math['random']()", 1),
        ("globalThis.Math?.random()", 12),
        ("const { floor, random } = Math", 27),
        ("`a ${`b ${Date.now()}`}`", 11),
        ("a++ / Date.now() / 2", 7),
        ("import fs from 'fs'", 1),
        ("await import('fs')", 7),
        ("require('fs')", 1),
        ("await fetch(url)", 7),
        ("process.env.HOME", 1),
        ("performance.now()", 1),
        ("export const b = 1", 1),
    ] {
        let error = refusal(&format!("{META}{code}"));
        assert!(error.to_string().contains("is not allowed"), "{code}: {error}");
        assert_eq!(error.position().unwrap(), (2, column), "{code}");
    }
}

#[test]
fn mentions_and_namesakes_are_fine() {
    for code in [
        "// Date.now()\n/* Math.random() */ log('Date.now()', \"\\\"import x\", `\\${Date.now()} ${1} new Date()`)",
        "if (1) /Date.now()[/'`]/.test('a'); const x = (4) / 2, y = '/ Date.now()'",
        "const o = { import: 1, export: 2, Date: 3, fetch() {} }; o.import; o.Date.now; o.fetch()",
        "const fetch = (url) => agent(url); await fetch('a')",
        "log(globalThis.process?.env)",
        "function process(item) {} process(1)",
        "if (typeof process !== 'undefined') log(process.env.A)",
        "new Date(0); Date.parse('2020-01-01'); Date.UTC(2020); const { max } = Math",
    ] {
        script(code);
    }
}
