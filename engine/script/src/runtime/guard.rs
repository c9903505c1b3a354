//! Stops a script that passes its limit of memory or computing time, whatever it catches.
//!
//! QuickJS's own memory limit raises an error that a script can catch, and its interrupt is
//! swallowed by a promise's executor. Closing those two gaps takes unsafe code.
#![expect(unsafe_code, reason = "an allocator, and one call into QuickJS while it is running")]

use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use cpu_time::ThreadTime;
use rquickjs::allocator::{Allocator, RustAllocator};
use rquickjs::{Context, Runtime, qjs};

use super::Limits;
use crate::lock;

/// Room past the limit for the error that reports it.
const GRACE_BYTES: usize = 1 << 20;
/// Half of the stack that Rust gives a thread.
const STACK_BYTES: usize = 1 << 20;

/// Watches one runtime. This is the only use of real time, and it never changes a result.
pub(super) struct Guard {
    /// The thread's CPU time at which the script is stopped. A paused process uses none.
    deadline: Mutex<Duration>,
    memory_bytes: AtomicUsize,
    out_of_time: AtomicBool,
    out_of_memory: AtomicBool,
}

impl Guard {
    /// A runtime, and the guard that watches it.
    pub fn runtime(limits: &Limits) -> rquickjs::Result<(Runtime, Arc<Self>)> {
        let guard = Arc::new(Self {
            deadline: Mutex::default(),
            memory_bytes: AtomicUsize::default(),
            out_of_time: AtomicBool::new(false),
            out_of_memory: AtomicBool::new(false),
        });
        guard.wake(limits);
        let heap = Heap { used: 0, guard: guard.clone() };
        let runtime = Runtime::new_with_alloc(heap)?;
        runtime.set_max_stack_size(STACK_BYTES);
        // Most runs end below this, and so never search for cycles.
        runtime.set_gc_threshold(limits.memory_bytes / 32);
        Ok((runtime, guard))
    }

    /// Has the runtime of `context` interrupted once a limit is passed.
    pub fn watch(self: Arc<Self>, context: &Context) {
        let runtime = AtomicPtr::new(context.get_runtime_ptr());
        let mut interrupted = false;
        context.runtime().set_interrupt_handler(Some(Box::new(move || {
            if interrupted {
                // Something swallowed the interrupt. With no stack, no function can do so again.
                // SAFETY: the runtime owns this handler and calls it on the thread that holds its
                // lock, and the call only sets a number.
                unsafe { qjs::JS_SetMaxStackSize(runtime.load(Relaxed), 1) };
            }
            if ThreadTime::now().as_duration() > *lock(&self.deadline) {
                self.out_of_time.store(true, Relaxed);
            }
            interrupted = self.out_of_time() || self.out_of_memory();
            interrupted
        })));
    }

    /// The script has been waiting, and starts to compute again on this thread, within `limits`.
    pub fn wake(&self, limits: &Limits) {
        *lock(&self.deadline) = ThreadTime::now().as_duration().saturating_add(limits.compute);
        self.memory_bytes.store(limits.memory_bytes, Relaxed);
    }

    pub fn out_of_time(&self) -> bool {
        self.out_of_time.load(Relaxed)
    }

    pub fn out_of_memory(&self) -> bool {
        self.out_of_memory.load(Relaxed)
    }
}

/// Rust's allocator, with a limit.
struct Heap {
    used: usize,
    guard: Arc<Guard>,
}

impl Heap {
    /// Calls `allocate` if there is room for `size` bytes in place of `replaced`, and counts its block.
    fn grant(
        &mut self,
        size: usize,
        replaced: usize,
        allocate: impl FnOnce() -> *mut u8,
    ) -> *mut u8 {
        let grace = if self.guard.out_of_memory() { GRACE_BYTES } else { 0 };
        let limit = self.guard.memory_bytes.load(Relaxed).saturating_add(grace);
        if (self.used - replaced).saturating_add(size) > limit {
            self.guard.out_of_memory.store(true, Relaxed);
            return std::ptr::null_mut();
        }
        let block = allocate();
        if !block.is_null() {
            // SAFETY: every caller allocates with `RustAllocator`.
            self.used = self.used - replaced + unsafe { Self::usable_size(block) };
        }
        block
    }
}

// SAFETY: every block comes from `RustAllocator` and goes back to it, so its guarantees carry over,
// and each method's caller makes the promises that the same method of `RustAllocator` needs.
unsafe impl Allocator for Heap {
    fn alloc(&mut self, size: usize) -> *mut u8 {
        self.grant(size, 0, || RustAllocator.alloc(size))
    }

    fn calloc(&mut self, count: usize, size: usize) -> *mut u8 {
        self.grant(count.saturating_mul(size), 0, || RustAllocator.calloc(count, size))
    }

    unsafe fn realloc(&mut self, block: *mut u8, size: usize) -> *mut u8 {
        if block.is_null() {
            return self.alloc(size);
        }
        let replaced = unsafe { Self::usable_size(block) };
        self.grant(size, replaced, || unsafe { RustAllocator.realloc(block, size) })
    }

    unsafe fn dealloc(&mut self, block: *mut u8) {
        self.used -= unsafe { Self::usable_size(block) };
        unsafe { RustAllocator.dealloc(block) }
    }

    unsafe fn usable_size(block: *mut u8) -> usize {
        unsafe { RustAllocator::usable_size(block) }
    }
}
