use fanout_script::Schema;
use serde_json::json;

use crate::*;

const ITEMS: &str = "const schema = { type: 'object', properties: { items: { type: 'array', items: { type: 'string' } } } }\n";

#[test]
fn values_fit_their_schemas() {
    let node = json!({"type": "object", "required": ["kids"], "properties": {"kids": {"type": "array", "items": {"$ref": "#/$defs/node"}}}});
    for schema in [
        json!({"type": ["null", "integer"], "exclusiveMinimum": 3, "maximum": 4}),
        json!({"type": "number", "minimum": 0, "exclusiveMaximum": 0.001}),
        json!({"type": "number", "maximum": -5, "multipleOf": 0.5}),
        json!({"type": "string", "pattern": "^[A-Z]{2}-\\d+(\\.(a|b))?$"}),
        json!({"type": "string", "minLength": 3000, "maxLength": 3001}),
        json!({"type": "string", "maxLength": 2}),
        json!({"type": "string", "pattern": "^(?!(a|[)])\\))[a-c]+\\.rs(?<!b\\.rs)$"}),
        json!({"type": "array", "minItems": 3, "uniqueItems": true, "items": {"enum": [1, "a", null]}}),
        json!({"type": "array", "items": [{"const": 1}, {"format": "date-time"}, {"format": "uri"}, {"format": "uuid"}]}),
        json!({"oneOf": [{"type": "boolean"}, {"type": "object", "required": ["a"]}]}),
        json!({"allOf": [{"properties": {"a": {"type": "integer"}}, "required": ["a"]}, {"required": ["b"]}]}),
        json!({"type": "object", "minProperties": 1, "additionalProperties": {"type": "boolean"}}),
        json!({"type": "object", "properties": {"error": {"type": "string", "minLength": 1}, "exit": {"minimum": 2, "type": "integer"}}}),
        json!({"$defs": {"node": node}, "type": "object", "properties": {"root": {"$ref": "#/$defs/node"}}}),
    ] {
        let body = format!(
            "log(JSON.stringify(await agent('a', {{ schema: {schema} }})).match(/.{{1,4000}}/g)[0])"
        );
        let (scenario, compiled) =
            (scenario(&body, ""), Schema::parse(&schema.to_string()).unwrap());
        for seed in 1..=10 {
            let (run, logs) = record(&scenario, seed);
            assert!(run.script_error.is_none());
            // A tree is too large for one line of log, and only has to end.
            if schema.get("$defs").is_none() {
                assert_eq!(
                    compiled.check(&serde_json::from_str(&logs[0]).unwrap()),
                    Ok(()),
                    "{schema}"
                );
            }
        }
    }
}

#[test]
fn filters_pass_some_items() {
    let body = "const schema = { type: 'object', properties: { ok: { type: 'boolean' } } }
        await pipeline(Array(40).keys().toArray(), (n) => agent(`${n}`, { schema }), (it, n) => it.ok && agent(`fix ${n}`))";
    let counts = agent_counts(body, "");
    assert!(counts.iter().all(|count| (55..80).contains(count)), "{counts:?}");
    assert_eq!(agent_counts(body, "[stand_in]\ntrue_share = 0"), [40; 20]);
    assert_eq!(agent_counts(body, "[stand_in]\nfields = { ok = true }"), [80; 20]);
}

#[test]
fn loops_end_whatever_they_wait_for() {
    for body in [
        "for (let dry = 0, n = 0; dry < 2; n++) {
           const all = await pipeline([...'abcdefgh'], (x) => agent(`${x}${n}`, { label: `find ${x} ${n}`, schema }))
           dry = all.some((it) => it.items.length) ? 0 : dry + 1 }",
        "const all = new Set(); while (all.size < 30) (await agent('more', { schema })).items.forEach((it) => all.add(it))",
        "while (!(await agent('Say DONE when done')).includes('DONE'));",
        "while ((await agent('go on')).trim() !== 'finished');",
        "while (!/^VERDICT: (PASS|OK)$/m.test(await agent('End with VERDICT: PASS or FAIL')));",
        "while ((await agent('rate', { schema: { properties: { score: { type: 'number' } } } })).score < 8);",
    ] {
        let counts = agent_counts(&format!("{ITEMS}{body}"), "");
        assert!(counts.iter().all(|&count| count < 200) && counts.iter().any(|&count| count > 1), "{body}: {counts:?}");
    }
}

#[test]
fn a_walk_over_a_list_is_not_taken_for_a_loop() {
    let body = "for (const file of 'abcdefgh') await pipeline((await agent(file, { label: file, schema })).items, (it) => agent(it))";
    assert_eq!(agent_counts(&format!("{ITEMS}{body}"), "[stand_in]\narray_length = 2"), [24; 20]);
}

#[test]
fn fields_that_no_schema_describes_are_guessed() {
    for body in [
        "for (const it of await agent('list', { schema: { type: 'array' } })) await agent(it.file.split('/')[0])",
        r#"for (const it of JSON.parse(await agent('Reply in JSON: {"bugs": [{"level": "low|high"}]}')).bugs) await agent(it.level)"#,
        "for (const it of JSON.parse(await agent('Reply with a JSON array of names'))) await agent(it)",
        "for (const line of (await agent('One a line')).split('\\n')) await agent(line)",
    ] {
        assert!(agent_counts(body, "").iter().all(|&count| count >= 3), "{body}");
    }
}

#[test]
fn a_label_overrides_a_phase_which_overrides_the_rest() {
    let body = "const size = async (options) => (await agent('a', { schema, ...options })).items.length
        log(await parallel([{}, { phase: 'Find' }, { phase: 'Find', label: 'scan:a.rs' }].map((it) => () => size(it))))";
    let tables = "[role.big]\nturns = 1\noutput_tokens = 1000
        [stand_in]\narray_length = 1\nphase.find.array_length = 7\nlabel.'scan:*' = { array_length = 9, role = 'big' }\nlabel.typo = {}";
    let scenario = scenario(&format!("{ITEMS}{body}"), tables);
    let (run, logs) = record(&scenario, 1);
    assert_eq!((logs, run.summary.total_tokens_out), (vec!["[1,7,9]".to_owned()], 1200));
    let assumed = scenario.assumptions().join("\n");
    for part in [
        "arrays of 1 item",
        "phase `find`: role worker, arrays of 7 items",
        "nothing for label `typo`",
        "3 agents over",
    ] {
        assert!(assumed.contains(part), "{assumed}");
    }
}

#[test]
fn an_unknown_role_is_refused() {
    let error = Environment::parse(&Source::new("a.toml", "[stand_in.phase.Find]\nrole = 'juge'"))
        .unwrap_err();
    assert!(error.to_string().contains("did you mean `judge`?"), "{error}");
}

#[test]
fn answers_can_be_joined_to_their_items_by_id() {
    let body = "const schema = { type: 'object', properties: { unitId: { type: 'string' } } }
        const units = ['api', 'db']
        const built = await pipeline(units, (id) => agent(`Build ${id}.`, { label: `build:${id}`, schema }))
        for (const id of units) if (built.some((it) => it.unitId === id)) await agent(`Merge ${id}.`)";
    assert_eq!(agent_counts(body, ""), [4; 20]);
}

#[test]
fn a_schema_that_asks_for_too_much_gets_a_bounded_answer() {
    let text = json!({"type": "string", "minLength": 1_000_000_000});
    let list = |items| json!({"items": items, "minItems": 1_000_000_000, "uniqueItems": true});
    assert!(fanout_lab::stand_in_value(&list(list(text)), 1).to_string().len() < 2 << 20);
}
