//! Plans and files, through the public interface.

mod plan;
mod plan_properties;
mod scheduler;
mod source;
