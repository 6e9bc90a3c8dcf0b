//! Work that visits every node or seat is followed by a pause, which keeps it to a small share of one core.

use std::time::Duration;

const PER_ITEM: Duration = Duration::from_millis(1);
/// Cluster Autoscaler's scan interval.
const LONGEST: Duration = Duration::from_secs(10);

pub(crate) fn after(items: usize) -> Duration {
    PER_ITEM.saturating_mul(items.try_into().unwrap_or(u32::MAX)).min(LONGEST)
}
