//! Lets the changes of a busy watch pile up, as waking for each one costs more than reading it.

use std::time::Duration;

use tokio::time::{Instant, sleep};

/// A change that comes sooner than this was there already.
const AT_ONCE: Duration = Duration::from_micros(200);
const NAP: Duration = Duration::from_millis(20);
/// A watch is busy after this many changes in a row that each came within a nap. One pod's changes are fewer.
const BUSY_AFTER: u32 = 8;

#[derive(Default)]
pub struct Pace {
    streak: u32,
}

impl Pace {
    /// Awaits a change. A backlog is never held up.
    pub async fn wait<T>(&mut self, change: impl Future<Output = T>) -> T {
        let began = Instant::now();
        let change = change.await;
        let waited = began.elapsed();
        self.streak = if waited < NAP { self.streak.saturating_add(1) } else { 0 };
        if self.streak > BUSY_AFTER && waited > AT_ONCE {
            sleep(NAP).await;
        }
        change
    }
}
