//! The library as its users see it, on a scripted executor and tokio's paused clock.

mod harness;
mod prompts;
mod resume;
mod running;
mod scripts;
mod settings;
mod stores;
mod tasks;
