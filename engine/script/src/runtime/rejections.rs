//! Remembers promises that were rejected with nobody listening, so that no failure stays hidden.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{Arc, Mutex};

use rquickjs::runtime::RejectionTracker;
use rquickjs::{Ctx, Value};

use super::sandbox::Thrown;
use crate::lock;

const MAX_KEPT: usize = 1000;

#[derive(Clone, Default)]
pub(super) struct Rejections(Arc<Mutex<HashMap<u64, Rejection>>>);

pub(super) struct Rejection {
    /// The address of the context that it happened in.
    pub context: usize,
    pub thrown: Thrown,
}

impl Rejections {
    pub fn tracker(&self) -> RejectionTracker {
        let unhandled = self.0.clone();
        Box::new(move |ctx: Ctx, promise: Value, reason: Value, handled| {
            let identity = BuildHasherDefault::<DefaultHasher>::default().hash_one(&promise);
            if handled {
                lock(&unhandled).remove(&identity);
            } else if lock(&unhandled).len() < MAX_KEPT {
                let rejection =
                    Rejection { context: ctx.as_raw().addr().get(), thrown: Thrown::of(&reason) };
                lock(&unhandled).insert(identity, rejection);
            }
        })
    }

    /// Those that nothing has handled since, in no particular order.
    pub fn take(&self) -> impl Iterator<Item = Rejection> {
        std::mem::take(&mut *lock(&self.0)).into_values()
    }
}
