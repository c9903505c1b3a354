//! The full screen and its keys. The terminal is restored on every way out, panics and signals too.

use std::io;

use ratatui::crossterm::event::{self, Event, KeyCode, KeyEventKind, KeyModifiers};
use ratatui::{DefaultTerminal, Frame};
use tokio::sync::mpsc::{self, UnboundedReceiver};

use crate::{Error, live::Signals};

pub enum Input {
    Key(KeyCode),
    Resized,
    /// Ctrl-C, a signal, or the terminal's going away.
    Quit,
}

pub struct Terminal {
    screen: DefaultTerminal,
    inputs: UnboundedReceiver<Input>,
    signals: Signals,
}

impl Terminal {
    pub fn enter() -> Result<Self, Error> {
        let signals = Signals::listen()?;
        let screen = ratatui::try_init().inspect_err(|_| ratatui::restore())?;
        let (sender, inputs) = mpsc::unbounded_channel();
        std::thread::spawn(move || {
            let events = std::iter::from_fn(|| event::read().ok());
            events.filter_map(input_of).try_for_each(|input| sender.send(input))
        });
        Ok(Self { screen, inputs, signals })
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Frame<'_>)) -> io::Result<()> {
        self.screen.draw(draw).map(drop)
    }

    pub async fn input(&mut self) -> Input {
        tokio::select! {
            input = self.inputs.recv() => input.unwrap_or(Input::Quit),
            () = self.signals.next() => Input::Quit,
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        ratatui::restore();
    }
}

fn input_of(event: Event) -> Option<Input> {
    match event {
        Event::Resize(..) => Some(Input::Resized),
        Event::Key(key) if key.kind == KeyEventKind::Release => None,
        Event::Key(key) if key.modifiers == KeyModifiers::CONTROL => {
            (key.code == KeyCode::Char('c')).then_some(Input::Quit)
        }
        Event::Key(key) => Some(Input::Key(key.code)),
        _ => None,
    }
}
