//! Tells the user which uncommitted work a run destroyed, and how to get it back.

use fanout_live::LostWork;

/// How many files a line names. The JSON result has them all.
const NAMED: usize = 20;

/// The command has a line of its own, for copying.
pub fn lines(LostWork { files, restore }: &LostWork) -> [String; 2] {
    let mut names = files[..files.len().min(NAMED)].join(", ");
    if files.len() > NAMED {
        names += &format!(" and {} more", files.len() - NAMED);
    }
    let news =
        format!("Uncommitted work was deleted or replaced in {names}. To bring it back, run:");
    [news, format!("  {restore}")]
}
