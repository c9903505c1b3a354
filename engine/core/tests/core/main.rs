//! Plans, files and the scheduler, through the public interface.

mod plan;
mod plan_properties;
mod scheduler;
mod source;
