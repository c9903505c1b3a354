//! `fanout workflows`

use fanout_core::source::printable;
use fanout_script::SavedWorkflow;
use serde_json::{Value, json};

use crate::output::{self, BAD, PLAIN};
use crate::views::table::{Table, cut};
use crate::{Exit, Outcome, setup::script};

const DESCRIPTION_WIDTH: usize = 73;

#[derive(clap::Args)]
pub struct Args {
    /// Print them as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Outcome {
    let library = script::library();
    match library.saved() {
        saved if args.json => output::print_json(&saved.iter().map(as_json).collect::<Vec<_>>())?,
        [] => output::note(
            "No saved workflows. Put a script in .fanout/workflows/ to run it by name.",
        ),
        saved => output::print(as_table(saved).to_string().trim_end())?,
    }
    Ok(Exit::Success)
}

fn as_json(SavedWorkflow { name, path, script }: &SavedWorkflow) -> Value {
    let meta = script.as_ref().ok().map(|script| script.meta());
    json!({
        "name": name,
        "path": path.to_string_lossy(),
        "description": meta.map(|meta| &meta.description),
        "whenToUse": meta.and_then(|meta| meta.when_to_use.as_ref()),
        "phases": meta.map(|meta| &meta.phases),
        "errors": script.as_ref().err(),
    })
}

fn as_table(saved: &[SavedWorkflow]) -> Table {
    let mut table = Table::new(["name", "file", "description"]).with_text_columns(3);
    for SavedWorkflow { name, path, script } in saved {
        let (style, description) = match script {
            Ok(script) => (PLAIN, script.meta().description.clone()),
            Err(all) => {
                (BAD, all.iter().take(1).map(|it| format!("invalid: {}", it.message())).collect())
            }
        };
        let path = path.strip_prefix(script::library().cwd()).unwrap_or(path).display().to_string();
        let cells = [name, &path, &cut(&printable(&description), DESCRIPTION_WIDTH)];
        table.row(style, cells.map(|cell| printable(cell).into_owned()));
    }
    table
}
