use fanout_script::Schema;
use serde_json::json;

#[test]
fn complaints_name_each_place() {
    let schema = json!({
        "type": "object", "required": ["n", "tags"], "additionalProperties": false,
        "properties": {
            "n": { "type": ["integer", "null"], "minimum": 1 },
            "tags": { "type": "array", "items": { "type": "string", "pattern": "^[a-z]+$" } },
        },
    });
    let schema = Schema::parse(&schema.to_string()).unwrap();
    assert_eq!(schema.check(&json!({"n": null, "tags": ["a"]})), Ok(()));
    let complaints = schema.check(&json!({"n": 0, "tags": ["a", "B"], "extra": 1})).unwrap_err();
    for part in ["at /n:", "at /tags/1:", "extra"] {
        assert!(complaints.contains(part), "{complaints}");
    }
}

#[test]
fn a_reference_cannot_read_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("other.json");
    std::fs::write(&path, "{}").unwrap();
    assert!(
        Schema::parse(&json!({"$ref": format!("file://{}", path.display())}).to_string()).is_err()
    );
}

#[test]
fn patterns_have_all_of_javascript() {
    let schema = json!({"properties": {
        "enum": {"items": {"pattern": "^(?!/)\\S+$"}},
        "pattern": {"anyOf": [{"type": "null"}, {"type": "string", "pattern": "^(.)\\-\\1$"}]},
    }});
    let schema = Schema::parse(&schema.to_string()).unwrap();
    let good = json!({"enum": ["a/b", 1], "pattern": "x-x", "free": "/c"});
    assert_eq!(schema.check(&good), Ok(()));
    assert!(schema.check(&json!({"pattern": "x-y"})).is_err());
    let complaint = schema.check(&json!({"enum": ["a", "/b"]})).unwrap_err();
    assert!(complaint.starts_with("at /enum/1: "), "{complaint}");
    assert!(complaint.contains("(?!/)") && !complaint.contains(';'), "{complaint}");
    assert!(Schema::parse(r#"{"pattern": "(?!"}"#).is_err());
}
