//! What the user has chosen to see, and what each key does to that.

use std::sync::Arc;

use fanout_history::{Agent, Overview, Status};
use ratatui::crossterm::event::KeyCode;

use super::detail::Detail;
use super::feed::Feed;

pub const KEYS: [(&str, &str); 15] = [
    ("↑ ↓", "choose an agent, or scroll its timeline"),
    ("PgUp PgDn", "the same, a page at a time"),
    ("Home", "go to the top"),
    ("End", "follow: the running agents, or the newest text"),
    ("Enter →", "open the timeline"),
    ("Tab", "switch between the agents and the timeline"),
    ("Esc ←", "go back; Esc also clears a search, then quits"),
    ("/", "search the agents, or the timeline if it is open"),
    ("n N", "go to the next or the previous match in the timeline"),
    ("r a", "list the running agents only, or all"),
    ("p", "show the prompt"),
    ("l", "show the run's log and warnings"),
    ("x", "abort the run; the same --id resumes it"),
    ("?", "show this help"),
    ("q", "quit, and leave the run running"),
];

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Pane {
    #[default]
    Agents,
    Detail,
}

/// What the detail pane holds.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Topic {
    #[default]
    Timeline,
    Prompt,
    Log,
}

/// What takes the next key.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Mode {
    #[default]
    Browsing,
    Typing,
    Help,
    ConfirmingAbort,
}

pub enum Request {
    Quit,
    Abort,
}

#[derive(Default)]
pub struct View {
    pub pane: Pane,
    pub mode: Mode,
    pub selected: Option<Arc<str>>,
    /// Whether the selection moves on to a running agent when its own has ended.
    pub follows_agents: bool,
    pub is_running_only: bool,
    pub filter: String,
    /// The first row of the list that is on screen, and how many are.
    pub list_top: usize,
    pub list_height: usize,
    pub detail: Detail,
}

impl View {
    pub fn new(is_running: bool) -> Self {
        Self { follows_agents: is_running, ..Self::default() }
    }

    /// Tells which agents are listed.
    pub fn admits(&self) -> impl Fn(&&Agent) -> bool + Clone + use<> {
        let (filter, is_running_only) = (self.filter.to_lowercase(), self.is_running_only);
        move |agent| {
            let has_filter = |text: &str| text.to_lowercase().contains(&filter);
            let names = [&agent.label, &agent.id, &agent.role, &agent.model];
            (!is_running_only || agent.status.is_active())
                && (filter.is_empty()
                    || names.into_iter().any(|name| has_filter(name))
                    || has_filter(&agent.status_text()))
        }
    }

    /// Keeps the selection on an agent that is listed. One that is being read is never taken away.
    pub fn settle(&mut self, overview: &Overview) {
        let is_being_read = self.pane == Pane::Detail && self.selected.is_some();
        if is_being_read {
            return;
        }
        let mut listed = overview.listed().filter(self.admits());
        let current = listed.clone().find(|it| Some(&it.key) == self.selected.as_ref());
        let moves_on = self.follows_agents && !current.is_some_and(|it| it.status.is_active());
        let active = listed.clone().filter(|it| moves_on && it.status.is_active());
        let busiest = active.min_by_key(|agent| agent.status == Status::Waiting);
        self.select(busiest.or(current).or_else(|| listed.next()));
    }

    pub fn press(&mut self, key: KeyCode, feed: &Feed) -> Option<Request> {
        match std::mem::take(&mut self.mode) {
            Mode::Browsing => return self.browse(key, feed),
            Mode::ConfirmingAbort if key == KeyCode::Char('y') => return Some(Request::Abort),
            Mode::Typing => self.type_key(key),
            Mode::Help | Mode::ConfirmingAbort => {}
        }
        None
    }

    /// The search of the pane that has the keys.
    pub fn search(&mut self) -> &mut String {
        match self.pane {
            Pane::Agents => &mut self.filter,
            Pane::Detail => &mut self.detail.search,
        }
    }

    fn type_key(&mut self, key: KeyCode) {
        match key {
            KeyCode::Enter => return,
            KeyCode::Esc => return self.search().clear(),
            KeyCode::Backspace => drop(self.search().pop()),
            KeyCode::Char(letter) if !letter.is_control() => self.search().push(letter),
            _ => {}
        }
        self.mode = Mode::Typing;
        if self.pane == Pane::Detail {
            self.detail.find_first();
        }
    }

    fn browse(&mut self, key: KeyCode, feed: &Feed) -> Option<Request> {
        match key {
            KeyCode::Char('q') => return Some(Request::Quit),
            KeyCode::Esc if !self.search().is_empty() => self.search().clear(),
            KeyCode::Esc if self.pane == Pane::Agents => return Some(Request::Quit),
            KeyCode::Esc if self.detail.topic != Topic::Timeline => {
                self.detail.turn_to(Topic::Timeline)
            }
            KeyCode::Tab | KeyCode::BackTab if self.pane == Pane::Agents => {
                self.pane = Pane::Detail
            }
            KeyCode::Esc | KeyCode::Left | KeyCode::Tab | KeyCode::BackTab => {
                self.pane = Pane::Agents
            }
            KeyCode::Enter | KeyCode::Right => self.pane = Pane::Detail,
            KeyCode::Char('/') => {
                self.search().clear();
                self.mode = Mode::Typing;
            }
            KeyCode::Char('n') => self.detail.find_next(),
            KeyCode::Char('N') => self.detail.find_previous(),
            KeyCode::Char('r') => (self.is_running_only, self.pane) = (true, Pane::Agents),
            KeyCode::Char('a') => {
                (self.is_running_only, self.pane) = (false, Pane::Agents);
                self.filter.clear();
            }
            KeyCode::Char('p') => self.toggle(Topic::Prompt),
            KeyCode::Char('l') => self.toggle(Topic::Log),
            KeyCode::Char('?') => self.mode = Mode::Help,
            KeyCode::Char('x') if feed.is_running() => self.mode = Mode::ConfirmingAbort,
            _ if self.pane == Pane::Agents => self.move_in_list(key, &feed.overview),
            KeyCode::End => self.detail.follow(),
            _ => {
                if let Some(lines) = distance(key, self.detail.height) {
                    self.detail.scroll(lines);
                }
            }
        }
        None
    }

    fn toggle(&mut self, topic: Topic) {
        let is_open = self.detail.topic == topic && self.pane == Pane::Detail;
        self.detail.turn_to(if is_open { Topic::Timeline } else { topic });
        self.pane = Pane::Detail;
    }

    fn move_in_list(&mut self, key: KeyCode, overview: &Overview) {
        let Some(rows) = distance(key, self.list_height) else {
            return;
        };
        let listed: Vec<&Agent> = overview.listed().filter(self.admits()).collect();
        let from = listed.iter().position(|it| Some(&it.key) == self.selected.as_ref());
        let to = from.unwrap_or(0).saturating_add_signed(rows);
        self.select(listed.get(to).or(listed.last()).copied());
        self.follows_agents = key == KeyCode::End;
    }

    fn select(&mut self, agent: Option<&Agent>) {
        let key = agent.map(|agent| agent.key.clone());
        if key != self.selected {
            self.selected = key;
            self.detail.turn_to(self.detail.topic);
        }
    }
}

/// How many rows down a key moves, in a pane of this height.
fn distance(key: KeyCode, height: usize) -> Option<isize> {
    let page = height.saturating_sub(1).max(1) as isize;
    Some(match key {
        KeyCode::Up | KeyCode::Char('k') => -1,
        KeyCode::Down | KeyCode::Char('j') => 1,
        KeyCode::PageUp => -page,
        KeyCode::PageDown => page,
        KeyCode::Home => isize::MIN,
        KeyCode::End => isize::MAX,
        _ => return None,
    })
}
