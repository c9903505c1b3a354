//! What is known of a call's bill beyond its token counts.

use crate::{Usage, Usd};

/// What a server said of a call's bill, and what it left unsaid.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Billing {
    /// The cost that the server itself named, as routers do. It is preferred to the list price.
    pub reported_cost: Option<Usd>,
    /// How much more than its usage the call may be billed for.
    pub doubt: Doubt,
}

/// How much more than its usage a call may be billed for. Budgets count all of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Doubt {
    /// Nothing: the server counted the call, or never served it.
    #[default]
    None,
    /// The bill is for this much at most.
    UpTo(Usage),
    /// The server may have read the whole request, and written up to the output cap.
    WorstCase,
}

impl From<Doubt> for Billing {
    fn from(doubt: Doubt) -> Self {
        Self { reported_cost: None, doubt }
    }
}
