//! The programs that are sure to change no file.

use crate::field::{Options, UNKNOWN, among};

const READ_ONLY: &str = ": true false echo printf sleep wait exit return date seq expr basename \
    dirname which type tr pwd cd pushd popd set unset export local read [ [[ test cat tac head tail \
    nl wc grep egrep fgrep diff cmp comm cut paste column jq ls stat du od md5sum sha1sum sha256sum \
    shasum realpath readlink uname whoami";
/// The guard follows what these run.
const LAUNCHERS: &str = "env timeout nice command xargs";
const GIT_READ_ONLY: &str = "blame cat-file describe diff grep log ls-files ls-tree rev-list \
    rev-parse shortlog show status";

/// `name` is as it was written, since `./test` is not `test`.
pub(crate) fn is_read_only(name: &str, options: Options<'_>) -> bool {
    let mentions = |text: &str| options.0.iter().any(|field| field.text.contains(text));
    let script = options.action();
    match name {
        "sh" | "bash" => options.0.first().is_some_and(|first| first.text == "-c"),
        "git" => among(script, GIT_READ_ONLY) && !mentions("--output"),
        "find" => !["-delete", "-fprint", "-fls"].into_iter().any(mentions),
        "rg" => !mentions("--pre"),
        "sort" | "tree" => !options.has("o", &["output"]),
        // A second operand is its output.
        "uniq" => options.operands().count() < 2,
        // Their scripts can write files and run commands.
        "sed" => {
            !options.has("ife", &["in-place", "file", "expression"])
                && !script.contains(['w', 'W', 'e', UNKNOWN])
        }
        "awk" => {
            !options.has("if", &["include", "file"])
                && !script.contains(UNKNOWN)
                && ![">", "|", "system"].into_iter().any(mentions)
        }
        _ => among(name, READ_ONLY) || among(name, LAUNCHERS),
    }
}
