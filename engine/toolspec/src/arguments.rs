//! Finds a call's arguments, under the names that models really give them.

use serde_json::Value;

/// Other spellings of each argument, mostly Claude Code's.
const ALIASES: &[(&str, &[&str])] = &[
    ("path", &["file_path", "filePath", "file", "filename"]),
    ("content", &["contents", "text"]),
    ("oldText", &["old_string", "oldString", "old_text", "old_str"]),
    ("newText", &["new_string", "newString", "new_text", "new_str"]),
    ("replaceAll", &["replace_all"]),
    ("command", &["cmd"]),
    ("glob", &["include"]),
    ("ignoreCase", &["ignore_case", "-i"]),
    ("context", &["-C"]),
    ("limit", &["head_limit"]),
];

/// What a call is about: its command, or else its pattern or path.
pub fn subject_of(arguments: &Value) -> Option<&str> {
    let names = ["command", "pattern", "path"];
    names.iter().find_map(|name| lookup(arguments, name)?.as_str())
}

/// The argument `name` in any of its spellings, unless it is `null`.
pub fn lookup<'a>(arguments: &'a Value, name: &str) -> Option<&'a Value> {
    let aliases = ALIASES.iter().filter(|(known, _)| *known == name);
    let spellings = [name].into_iter().chain(aliases.flat_map(|(_, all)| all.iter().copied()));
    spellings.filter_map(|spelling| arguments.get(spelling)).find(|value| !value.is_null())
}
