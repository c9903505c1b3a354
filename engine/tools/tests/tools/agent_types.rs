use fanout_tools::AgentTypes;
use fanout_tools::Tool::{Bash, Edit, Find, Grep, Ls, Read};

use crate::scratch::{Scratch, assert_says};

fn load(scratch: &Scratch) -> AgentTypes {
    AgentTypes::load(Some(&scratch.path("project/sub")), Some(&scratch.path("home")))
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
fn each_type_is_what_the_table_says() {
    for line in include_str!("agent_types.txt").lines().filter(|line| !line.starts_with('#')) {
        let [name, text, expected] = line.splitn(3, " | ").collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let text = text.replace('⏎', "\n").replace('␀', "\0").replace("HUGE", &" ".repeat(2 << 20));
        match load(&Scratch::new(&[("home/.claude/agents/a.md", &text)])).get(name) {
            Ok(kind) => {
                let access = if kind.read_only { "read-only" } else { "writes" };
                assert!(format!("{access} {}", kind.prompt).starts_with(expected), "{line}");
            }
            failed => assert_says(failed, expected),
        }
    }
}
