use fanout_history::{shown, shown_line};
use proptest::prelude::*;

/// Key-shaped, and built here so that no scanner takes this file for a leak.
fn fake(prefix: &str, length: usize) -> String {
    let tail = "A1B2".chars().cycle().take(length);
    prefix.chars().chain(tail).collect()
}

#[test]
fn keys_are_masked_by_their_shape() {
    for key in [
        fake("sk-ant-api03-", 40),
        fake("sk-proj-", 40),
        fake("ghp_", 36),
        fake("github_pat_", 60),
        fake("AKIA", 16),
        fake("AIza", 35),
        fake("xoxb-", 24),
        fake("hf_", 34),
        [fake("eyJ", 20), fake("eyJ", 20), fake("", 20)].join("."),
    ] {
        assert_eq!(shown(&format!("密钥{key}, ok")), "密钥[redacted], ok");
    }
}

#[test]
fn secrets_are_masked_by_what_announces_them() {
    for form in [
        "Authorization: Bearer {}",
        "authorization: Basic {}",
        "export DB_PASSWORD={}",
        "aws_secret_access_key = {}",
        r#"{"apiKey": "{}", "n": 1}"#,
        "postgres://ann:{}@db/runs",
        "redis://:{}@cache",
        "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----",
    ] {
        let masked = shown(&form.replace("{}", &fake("", 24)));
        assert_eq!(masked, form.replace("{}", "[redacted]"));
    }
}

#[test]
fn a_secret_is_masked_inside_json_text() {
    for text in ["first\n{}\nlast", "a\t{}", "\x1b[1m{}"] {
        let json = |key: &str| serde_json::to_string(&text.replace("{}", key)).unwrap();
        assert_eq!(shown(&json(&fake("sk-ant-", 40))), json("[redacted]"));
    }
    for text in [r#"{"password": "{}"}"#, "TOKEN={}\nnext", r#"{"Authorization": "Basic {}"}"#] {
        let json = |key: &str| serde_json::to_string(&text.replace("{}", key)).unwrap();
        assert_eq!(shown(&json(&fake("", 12))), json("[redacted]"));
    }
}

#[test]
fn a_password_that_is_quoted_or_in_a_variable_may_be_any_word() {
    for form in ["DB_PASSWORD={} next", "password: '{}',", r#""secret":"{}"}"#] {
        for word in ["correcthorse", "hunter2", "12345678", r"pa$$(w;0\d)"] {
            let masked = form.replace("{}", "[redacted]");
            assert_eq!(shown(&form.replace("{}", word)), masked);
            assert_eq!(shown(&masked), masked);
        }
    }
}

#[test]
fn a_private_key_that_was_masked_in_pieces_is_masked_whole() {
    let line = fake("", 64);
    let first = shown(&format!("-----BEGIN PRIVATE KEY-----\n{line}\n"));
    let second = shown(&format!("{line}\nAb==\n-----END PRIVATE KEY-----"));
    assert_eq!(
        shown(&(first + &second)),
        "-----BEGIN PRIVATE KEY-----\n[redacted]\n-----END PRIVATE KEY-----"
    );
}

#[test]
fn code_and_prose_are_left_alone() {
    for text in [
        "let token = lexer.next_token();\n\tpassword: Option<String>,",
        "max_token = 100000000; the task-runner-for-all-the-packages",
        "API_KEY=$OPENAI_API_KEY, see http://localhost:8080/a@b",
        r#"login(password=password_hash, token="${TOKEN}", secret="<your secret>")"#,
        "The bearer of this note\n\n审查 👩‍💻 مراجعة",
    ] {
        assert_eq!(shown(text), text);
    }
}

#[test]
fn control_sequences_go_and_cannot_hide_a_key() {
    let text = "\x1b[2J\x1b]0;title\x07a\x1b[31mb\x1b[0m\x08\r\nc\x1b]52;c;never ends\nd";
    assert_eq!(shown(text), "ab\nc\nd");
    assert_eq!(shown_line(text), "ab c d");
    assert_eq!(shown(&fake("\x1b[1msk-\x1b[0m", 30)), "[redacted]");
}

proptest! {
    #[test]
    fn no_control_character_is_shown(text in r"([\x00-\xa0\u{202e}审]|\x1b\[|token=)*") {
        let is_control = |c: char| c == '\u{202e}' || c.is_control() && !"\n\t".contains(c);
        prop_assert!(!shown(&text).contains(is_control));
    }
}
