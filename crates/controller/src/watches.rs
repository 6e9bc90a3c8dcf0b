//! The watches that an engine needs.

use std::collections::BTreeMap;
use std::sync::Arc;

use plimsoll_api::{Client, Watch, WatchEvent};
use plimsoll_engine::{Observation, WATCHED, WatchState};
use plimsoll_model::{Kind, Object};
use tokio::sync::{Notify, mpsc};
use tokio::task::JoinSet;

/// Watches wait when their reader is this many objects behind.
const WATCH_BUFFER: usize = 256;

pub type Events = mpsc::Receiver<(Kind, WatchEvent<Object>)>;

/// Also gives each watch's waker.
pub fn start(client: &Client, services: &mut JoinSet<()>) -> (Events, BTreeMap<Kind, Arc<Notify>>) {
    let (watch_sender, watches) = mpsc::channel(WATCH_BUFFER);
    let mut wakers = BTreeMap::new();
    for kind in WATCHED {
        let watch = Watch::new(client.clone(), kind);
        wakers.insert(kind, watch.waker());
        services.spawn(watch.run(watch_sender.clone()));
    }
    (watches, wakers)
}

pub fn observation(kind: Kind, event: WatchEvent<Object>) -> Observation {
    match event {
        WatchEvent::Changed(object) => Observation::Changed(object),
        WatchEvent::Deleted(key) => Observation::Deleted(kind, key),
        WatchEvent::Synced | WatchEvent::Absent => Observation::Watch(kind, WatchState::Synced),
        WatchEvent::Broken(cause) => Observation::Watch(kind, WatchState::Broken(cause)),
    }
}
