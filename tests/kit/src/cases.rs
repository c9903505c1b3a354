//! Tests that are tables of text: an input, and what must come of it.

use std::{env, fs};

/// Checks each case of `tests/SUITE/cases/NAME.txt`: a `## title`, an input, `--`, and what `run`
/// makes of it. A first line `# N = 1, 2` runs the input once for each value of `$N`.
pub fn check(suite: &str, name: &str, run: impl Fn(&str) -> String) {
    let path = format!("tests/{suite}/cases/{name}.txt");
    let (mut found, mut wrong) = (String::new(), String::new());
    for case in format!("\n{}", fs::read_to_string(path).unwrap()).split("\n## ").skip(1) {
        let (head, expected) = case.split_once("\n--\n").unwrap();
        let (title, input) = head.split_once('\n').unwrap();
        let (values, input) = match input.strip_prefix("# N = ") {
            Some(rest) => rest.split_once('\n').unwrap(),
            None => ("", input),
        };
        let with = |value| format!("N = {value}\n{}", run(&input.replace("$N", value)));
        let output =
            if values.is_empty() { run(input) } else { values.split(", ").map(with).collect() };
        if output != expected {
            wrong += &format!("## {title}\n{output}-- should be\n{expected}\n");
        }
        found += &format!("## {head}\n--\n{output}\n");
    }
    if !wrong.is_empty() {
        let copy = env::current_exe().unwrap().with_file_name(format!("{name}.txt"));
        fs::write(&copy, found.trim_end().to_owned() + "\n").unwrap();
        panic!("{wrong}The cases as they came out are in {}", copy.display());
    }
}

/// Whether the text is the pattern, in which `…` stands for any text.
pub fn fits(text: &str, pattern: &str) -> bool {
    let Some((start, pattern)) = pattern.split_once('…') else {
        return text == pattern;
    };
    let skips =
        |rest: &str| (0..=rest.len()).filter_map(|at| rest.get(at..)).any(|it| fits(it, pattern));
    text.strip_prefix(start).is_some_and(skips)
}
