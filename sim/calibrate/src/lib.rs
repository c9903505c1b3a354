//! Fits a scenario to calls that really happened.
//!
//! Stored runs and logs are read into [`Evidence`], a list of calls that holds no text.
//! [`Evidence::fit`] writes the scenario that explains them. It learns about a gateway only what
//! any client sees: times, statuses and headers.

mod comparison;
mod evidence;
mod fit;
mod forecast;
mod midway;
mod read;
mod script_plan;
mod writer;

pub use comparison::{Comparison, Factor, Milestone};
pub use evidence::{Evidence, Reading};
pub use fit::Calibration;
pub use forecast::{Forecast, ForecastError, SettingForecast};
pub use midway::time_left;
pub use read::{MAX_LOG_BYTES, ReadError, TimeUnit};
pub use script_plan::script_plan;
