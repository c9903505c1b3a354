//! The list that is offered when several runs are running.

use fanout_history::StoredRun;
use ratatui::crossterm::event::KeyCode;
use ratatui::prelude::*;
use ratatui::widgets::{Block, List, ListState};

use super::terminal::{Input, Terminal};
use crate::{Error, views::stored::age};

/// The only run, or the one that the user chooses; `None` if they leave.
pub async fn pick(
    terminal: &mut Terminal,
    mut runs: Vec<StoredRun>,
) -> Result<Option<StoredRun>, Error> {
    if runs.len() < 2 {
        return Ok(runs.pop());
    }
    let width = runs.iter().map(|run| run.id.as_str().len()).max().unwrap_or(0);
    let row =
        |run: &StoredRun| format!(" {:width$}  {:8}  {}", run.id, age(run), run.heading.title);
    let frame = Block::new()
        .title(format!(" {} runs are running", runs.len()).bold())
        .title_bottom(" ↑↓ choose  Enter watch  Esc quit".dim());
    let list =
        List::new(runs.iter().map(row)).block(frame).highlight_style(Style::new().reversed());
    let mut state = ListState::default().with_selected(Some(0));
    loop {
        terminal.draw(|frame| frame.render_stateful_widget(&list, frame.area(), &mut state))?;
        match terminal.input().await {
            Input::Key(KeyCode::Up) => state.select_previous(),
            Input::Key(KeyCode::Down) => state.select_next(),
            Input::Key(KeyCode::Enter) => {
                return Ok(runs.into_iter().nth(state.selected().unwrap_or(0)));
            }
            Input::Key(KeyCode::Esc | KeyCode::Char('q')) | Input::Quit => return Ok(None),
            _ => {}
        }
    }
}
