//! Writing to the terminal. Styles are dropped where they cannot be shown, and under `NO_COLOR`.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::LazyLock;

use clap::builder::styling::AnsiColor;
pub use clap::builder::styling::Style;
use fanout_core::source::printable;
use serde::Serialize;

use crate::Error;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const BUSY: Style = AnsiColor::Cyan.on_default();
pub const DONE: Style = AnsiColor::Green.on_default();
pub const GOOD: Style = DONE.bold();
pub const WARN: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

/// Erases the terminal from the start of the cursor's line down.
pub const ERASE_BELOW: &str = "\r\x1b[J";

/// Whether stderr is a terminal that can move its cursor.
pub fn can_redraw() -> bool {
    static CAN: LazyLock<bool> = LazyLock::new(|| {
        io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
    });
    *CAN
}

/// Writes a line of the command's result to stdout.
pub fn print(text: impl Display) -> io::Result<()> {
    writeln!(anstream::stdout().lock(), "{text}")
}

/// Writes a value to stdout as one line of JSON.
pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    io::stdout().lock().write_all(&line)
}

/// Writes a line of progress or advice to stderr, above the live tree if there is one.
pub fn note(text: impl Display) {
    let mut stderr = io::stderr().lock();
    // There is nowhere left to report that stderr is closed.
    if can_redraw() {
        let _ = write!(stderr, "{ERASE_BELOW}");
    }
    let _ = anstream::AutoStream::auto(stderr).write_all(format!("{text}\n").as_bytes());
}

pub fn warn(text: impl Display) {
    note(format_args!("{WARN}warning{WARN:#}: {}", printable(&text.to_string())));
}

pub fn save(target: &Path, bytes: impl AsRef<[u8]>) -> Result<(), Error> {
    std::fs::write(target, bytes).map_err(|cause| Error::unwritable(target, &cause))
}

/// Makes the folder of a file that the command will write, and refuses to overwrite its input.
pub fn check_target(target: &Path, input: Option<&Path>) -> Result<(), Error> {
    let real = |path: &Path| path.canonicalize().ok();
    if real(target).is_some_and(|target| Some(target) == input.and_then(real)) {
        let target = target.display();
        return Err(Error::Invalid(format!("{target} is the input; write to another file")));
    }
    let made = target.parent().map_or(Ok(()), std::fs::create_dir_all);
    made.map_err(|cause| Error::unwritable(target, &cause))
}
