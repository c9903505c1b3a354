use serde_json::json;

use crate::scratch::{Scratch, assert_says, call};

#[tokio::test]
async fn claude_codes_names_and_quoted_numbers_work() {
    let scratch = Scratch::new(&[("a", "x\nx\n")]);
    let agent = &mut scratch.agent();
    let edit =
        json!({"file_path": "a", "old_string": "x", "new_string": "y", "replace_all": "true"});
    call(agent, "Edit", edit).await.unwrap();
    let read = json!({"file_path": scratch.path("a"), "offset": "2", "limit": null});
    assert_eq!(call(agent, "Read", read).await.unwrap(), "2\ty\n");
}

#[tokio::test]
async fn a_bad_call_says_what_to_change() {
    let scratch = Scratch::new(&[("a", "x\n")]);
    let agent = &mut scratch.agent();
    for (tool, arguments, message) in [
        ("agent", json!({}), "your tools are: read, write"),
        ("write", json!({"path": "a"}), "`content` is missing"),
        ("read", json!({"path": 3}), "`path` must be a string"),
        ("read", json!({"path": "a", "offset": -1}), "`offset` must be a number"),
        ("read", json!({"path": "a", "offset": 1e30}), "ends at line 1"),
        ("read", json!({"path": "."}), "use `ls`"),
        ("read", json!({"path": "b"}), "does not exist"),
        ("grep", json!({"pattern": "f("}), "set `literal`"),
        ("find", json!({"pattern": "[a"}), "bad glob"),
    ] {
        assert_says(call(agent, tool, arguments).await, message);
    }
}
