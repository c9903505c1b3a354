use fanout_tools::AgentTypes;
use fanout_tools::Tool::{Bash, Edit, Find, Grep, Ls, Read};

use crate::scratch::{Scratch, assert_says};

fn load(scratch: &Scratch) -> AgentTypes {
    AgentTypes::load(Some(&scratch.path("project/sub")), Some(&scratch.path("home")))
}

#[test]
fn the_built_in_types_that_only_look_are_read_only() {
    let types = load(&Scratch::new(&[]));
    for (name, read_only) in [
        ("claude", false),
        ("general-purpose", false),
        ("explore", true),
        ("Plan", true),
        ("review-kit:code-reviewer", true),
    ] {
        assert_eq!(types.get(name).unwrap().read_only, read_only, "{name}");
    }
    assert_says(types.get("nobody"), "the types are Explore, Plan, claude,");
}

#[test]
fn an_agents_own_tools_win_over_its_types_and_those_over_its_roles() {
    let types = load(&Scratch::new(&[]));
    let (explore, claude) = (types.get("Explore").unwrap(), types.get("claude").unwrap());
    assert_eq!(claude.access(None, &[Ls]).tools, [Ls]);
    assert_eq!(explore.access(None, &[]).tools, [Read, Ls, Find, Grep, Bash]);
    assert!(explore.access(Some(&[Bash]), &[]).read_only);
    assert!(!explore.access(Some(&[Edit]), &[]).read_only);
}

#[test]
fn the_project_wins_over_the_user_and_fanouts_folder_over_others() {
    let places = [
        "home/.claude/agents/team/a.md",
        "home/.pi/agent/agents/a.md",
        "home/.fanout/agents/a.md",
        "project/.claude/agents/a.md",
        "project/.pi/ultracode/agents/a.md",
        "project/.fanout/agents/a.md",
        "project/sub/.claude/agents/a.md",
    ];
    let scratch = Scratch::new(&[("project/.git/HEAD", "")]);
    for place in places {
        scratch.put(place, place);
        assert_eq!(load(&scratch).get("a").unwrap().prompt, place);
    }
}

#[test]
fn files_load_as_people_write_and_save_them() {
    let file = |tools: &str| {
        format!(
            "---\nname: \"tester\"\ndescription: Use when: tests fail\n  or hang\n{tools}\n\
             model: sonnet # cheap\nthinking: high\ncolor: red\n---\n\nRun them.\n---\nReport.\n"
        )
    };
    let plain = file("tools: Read, Glob, Bash(git diff:*, x), WebFetch, Task");
    let wide = format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [
        wide,
        format!("\u{feff}\r\n{}", plain.replace('\n', "\r\n")).into_bytes(),
        file("Tools: [\"read\", 'find', bash]").into(),
        file("tools:\n  - Read # first\n  - Glob\n- Bash").into(),
        file("disallowedTools: MultiEdit, LS, Grep\ntools: read find bash grep").into(),
        plain.replace('\n', "\r").into(),
        format!("```md\n{plain}```\n").into(),
        plain.into(),
    ] {
        let scratch = Scratch::new(&[]);
        scratch.put("home/.claude/agents/file.md", bytes);
        let types = load(&scratch);
        let tester = types.get("tester").unwrap();
        assert_eq!(tester.tools.as_deref(), Some(&[Read, Find, Bash][..]));
        assert_eq!(
            (tester.model.as_deref(), tester.thinking.as_deref()),
            (Some("sonnet"), Some("high"))
        );
        assert_eq!(tester.prompt, "Run them.\n---\nReport.");
    }
}

#[test]
fn a_type_that_only_looks_is_read_only_and_one_that_builds_or_commits_is_not() {
    for (fields, read_only) in [
        ("readonly: True", true),
        ("permissionMode: plan", true),
        ("disallowedTools: Write, Edit", true),
        ("tools: Read, Grep, Glob, Bash", true),
        ("name: Explore", true),
        ("tools: Read, Bash", false),
        ("tools: Grep, Bash\nreadOnly: false", false),
        ("tools: Grep, Edit", false),
    ] {
        let text = format!("---\n{fields}\n---\nLook.");
        let types = load(&Scratch::new(&[("home/.claude/agents/a.md", &text)]));
        let kind = types.get("a").or(types.get("Explore")).unwrap();
        assert_eq!((kind.read_only, &*kind.prompt), (read_only, "Look."), "{fields}");
    }
}

#[test]
fn a_broken_file_fails_only_its_own_type() {
    for (text, cause) in [
        ("---\ntools: read\nLook.", "a.md: the frontmatter has no closing `---` line"),
        ("-\0-\0-\0", "a.md: it is not UTF-8 text"),
        (&" ".repeat(2 << 20), "a.md: it is larger than 1 MiB"),
    ] {
        let types = load(&Scratch::new(&[("home/.fanout/agents/a.md", text)]));
        ["a", "inside"].into_iter().for_each(|name| assert_says(types.get(name), cause));
        assert!(types.get("claude").is_ok());
    }
}
