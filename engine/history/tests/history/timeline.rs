use fanout_core::ContentKind::{Prompt, Text, ToolResult};
use fanout_history::{EntryKind, Timeline};
use proptest::prelude::*;

use crate::content;

#[test]
fn a_secret_that_came_in_pieces_is_masked() {
    let mut timeline = Timeline::default();
    timeline.observe(&content("a", Text, "the password: "));
    timeline.observe(&content("a", Text, "hunter2-hunter2 will do"));
    let text = timeline.latest(EntryKind::Text).unwrap().text();
    assert_eq!(text, "the password: [redacted] will do");
    assert!(!serde_json::to_string(&timeline).unwrap().contains("hunter"));
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(12))]

    #[test]
    fn memory_holds_the_prompt_and_the_end_within_a_mebibyte_and_5000_lines(
        prompt_lines in 1..4000_usize,
        pieces in prop::collection::vec((any::<bool>(), 0..3000_usize, 0..60_usize), 1..6),
    ) {
        let mut timeline = Timeline::default();
        timeline.observe(&content("a", Prompt, &"the task\n".repeat(prompt_lines)));
        let mut total_lines = prompt_lines;
        for (is_text, lines, width) in pieces {
            let text = format!("{}\n", "审查".repeat(width)).repeat(lines) + "last";
            timeline.observe(&content("a", if is_text { Text } else { ToolResult }, &text));
            timeline.bound();
            total_lines += lines;
        }
        let texts: Vec<String> = timeline.entries().map(|entry| entry.text()).collect();
        prop_assert!(texts.iter().map(String::len).sum::<usize>() <= 1 << 20);
        prop_assert!(texts.iter().map(|text| text.lines().count()).sum::<usize>() <= 5000);
        prop_assert!(texts[0].starts_with("the task") && texts[texts.len() - 1].ends_with("last"));
        let cuts = timeline.entries().filter(|entry| entry.kind == EntryKind::Cut).count();
        prop_assert!(cuts == 1 || cuts == 0 && total_lines <= 5000);
    }
}
