//! From flags and files to what the engine takes. A flag that two commands share is defined here.

mod engine;
pub mod goal;
mod model;
pub mod scenario;
pub mod script;
mod store;

pub use engine::{EngineFlags, SettingFlags};
pub use model::{LiveFlags, ModelFlags};
pub use store::{StoreFlag, open_store, running};
