//! Every autoscaling decision and its reason, with no I/O, clock, threads or chance.
//!
//! Start at [`Engine`].

mod book;
mod breather;
mod buffers;
mod calls;
mod classes;
pub mod cluster;
mod demand;
mod directory;
mod engine;
pub mod figures;
mod find_room;
mod fleet;
pub mod inspect;
mod io;
mod label_keys;
mod ledger;
mod marker;
mod minimums;
mod orders;
mod pack;
mod purchase;
mod quotas;
mod readings;
mod reason;
mod retire;
mod scale_up;
mod settings;
mod standby;
mod store;
mod visibility;
mod waves;
mod workloads;

pub use book::{BookError, Latencies, OrderBook, OrderId};
pub use engine::Engine;
pub use io::{
    Action, CallError, CallId, EvictionError, Marks, ObjectRef, Observation, Pause, Shrink, WATCHED, WatchState,
};
pub use label_keys::BudgetIndex;
pub use reason::{
    BufferFault, ClassBar, ClassFault, Delay, DrainStep, Growth, Hold, Limit, Motive, Notice, Obstacle, Obstacles,
    PodBlock, Shortfall, StayReason, WaitReason,
};
pub use settings::{
    BackoffSettings, CloudSettings, ClusterLimits, CreationSettings, DemandSettings, DrainSettings, Expander,
    NodeSettings, PrioritySource, Profile, ProtectionSettings, PurchaseSettings, RemovalSettings, Settings, Similarity,
    Total,
};
pub use visibility::{VisibilityEntry, VisibilityLog};
