//! The library as its users see it, on a scripted executor and tokio's paused clock.

mod agreement;
mod compensation;
mod critics;
mod custom_tools;
mod harness;
mod planning;
mod prompts;
mod resume;
mod reuse;
mod reviews;
mod running;
mod scripts;
mod settings;
mod sharing;
mod stores;
mod tasks;
mod transcripts;
