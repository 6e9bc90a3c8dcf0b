//! Records in memory, and a journal of their changes on disk.
//!
//! A B-tree store would rewrite a page for each count. Here the calls that arrive together share one `write`.

#[cfg(test)]
mod tests;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant, SystemTime};
use std::{fs, io, thread};

use plimsoll_quota::{Change, Error, Memory, Prefix, Record, SteadyClock, Time, Transaction};
use tracing::error;

use super::journal::{Journal, Mark};
use super::{Durability, blocking, unavailable};

const MAINTENANCE: Duration = Duration::from_secs(1);
/// How many records a walk visits before it lets calls through.
const STRIDE: usize = 1024;
const MIN_COMPACTED_BYTES: u64 = 64 << 20;
/// The journal is compacted when it has grown to so many times its last compacted length.
const GROWTH: u64 = 4;

pub struct Embedded {
    state: Mutex<State>,
    /// Held while syncing: the kernel tells only one caller that a sync failed.
    synced: Mutex<Mark>,
}

struct State {
    records: Memory,
    journal: Journal,
    clock: SteadyClock,
    opened: Instant,
    health: Health,
    compact_at: u64,
}

enum Health {
    Sound,
    /// Nothing more is changed until the pending frames are written.
    CannotWrite,
    /// After a failed sync, what the file holds is unknown.
    Broken(String),
}

impl State {
    fn now(&mut self) -> Time {
        self.clock.read(SystemTime::now().into(), self.opened.elapsed())
    }

    fn write(&mut self) -> Result<(), Error> {
        if let Health::Broken(cause) = &self.health {
            return Err(unavailable(cause));
        }
        let written = self.journal.write();
        self.health = if written.is_ok() { Health::Sound } else { Health::CannotWrite };
        written.map_err(unavailable)
    }

    fn judge_sync(&mut self, outcome: io::Result<()>) -> Result<(), Error> {
        outcome
            .inspect_err(|error| self.health = Health::Broken(format!("a sync failed: {error}")))
            .map_err(unavailable)
    }
}

impl Embedded {
    pub fn open(dir: &Path, max_keys: usize) -> io::Result<Self> {
        let (mut records, mut clock) = (Memory::with_max_keys(max_keys), SteadyClock::default());
        let journal = Journal::open(dir, |time, changes| {
            clock.read(time, Duration::ZERO);
            records.apply(changes);
        })?;
        let (opened, health) = (Instant::now(), Health::Sound);
        let state = State { records, journal, clock, opened, health, compact_at: MIN_COMPACTED_BYTES };
        Ok(Self { state: Mutex::new(state), synced: Mutex::default() })
    }

    /// Starts the thread that syncs, drops idle keys and compacts.
    pub fn maintained(self) -> Arc<Self> {
        let store = Arc::new(self);
        let weak = Arc::downgrade(&store);
        thread::spawn(move || {
            while let Some(outcome) = weak.upgrade().map(|store| store.maintain()) {
                outcome.unwrap_or_else(|cause| error!("{cause}"));
                thread::sleep(MAINTENANCE);
            }
        });
        store
    }

    pub async fn transact<T>(
        self: &Arc<Self>,
        durability: Durability,
        work: impl FnOnce(&mut Transaction<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (outcome, mark) = self.apply(work)?;
        if durability == Durability::Synced {
            let store = Arc::clone(self);
            blocking(move || store.sync(mark)).await?;
        } else {
            // The other calls that have arrived add their frames meanwhile, and the first one back writes them all.
            tokio::task::yield_now().await;
            let mut state = self.state();
            if !state.journal.is_written(mark) {
                state.write()?;
            }
        }
        Ok(outcome)
    }

    pub fn scan(&self, prefixes: &[Prefix]) -> Memory {
        let mut found = Memory::default();
        for prefix in prefixes {
            let mut after = None;
            loop {
                let stride = copies(self.state().records.under(prefix, after.as_deref()).take(STRIDE));
                after = stride.get(STRIDE - 1).map(|(key, _)| key.clone());
                found.apply(stride);
                if after.is_none() {
                    break;
                }
            }
        }
        found
    }

    pub fn keys(&self) -> usize {
        self.state().records.keys()
    }

    pub fn is_broken(&self) -> bool {
        matches!(self.state().health, Health::Broken(_))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no transaction panics")
    }

    /// The outcome holds once the journal is durable up to the mark, even if this transaction changed nothing.
    fn apply<T>(&self, work: impl FnOnce(&mut Transaction<'_>) -> Result<T, Error>) -> Result<(T, Mark), Error> {
        let mut state = self.state();
        if !matches!(state.health, Health::Sound) {
            state.write()?;
        }
        let now = state.now();
        let (outcome, changes) = Transaction::run(&state.records, now, work)?;
        if !changes.is_empty() {
            state.journal.append(now, &changes);
            state.records.apply(changes);
        }
        Ok((outcome, state.journal.appended()))
    }

    fn sync(&self, mark: Mark) -> Result<(), Error> {
        let mut synced = self.synced.lock().expect("no sync panics");
        if *synced < mark {
            let (file, written) = {
                let mut state = self.state();
                state.write()?;
                (state.journal.file(), state.journal.appended())
            };
            let outcome = file.sync_data();
            self.state().judge_sync(outcome)?;
            *synced = written;
        }
        Ok(())
    }

    fn sync_all(&self) -> Result<(), Error> {
        let mark = self.state().journal.appended();
        self.sync(mark)
    }

    fn maintain(&self) -> Result<(), Error> {
        for positions in self.strides() {
            let mut state = self.state();
            let now = state.now();
            state.records.sweep(positions, now);
        }
        self.sync_all()?;
        let is_due = {
            let state = self.state();
            state.journal.length() >= state.compact_at
        };
        if is_due { self.compact() } else { Ok(()) }
    }

    /// Copies every record into a new file while calls go on. Until that is done, the old files still count.
    fn compact(&self) -> Result<(), Error> {
        let old_files = self.rotate()?;
        for positions in self.strides() {
            let mut state = self.state();
            let (now, records) = (state.now(), copies(state.records.at(positions)));
            state.journal.append(now, &records);
            state.write()?;
        }
        self.sync_all()?;
        let mut state = self.state();
        state.compact_at = MIN_COMPACTED_BYTES.max(state.journal.length() * GROWTH);
        drop(state);
        // Oldest first: a later file may hold the removal of a record in an earlier one.
        for path in old_files {
            let dir = path.parent().expect("a journal is in a directory");
            fs::remove_file(&path).and_then(|()| fs::File::open(dir)?.sync_all()).map_err(unavailable)?;
        }
        Ok(())
    }

    fn rotate(&self) -> Result<Vec<PathBuf>, Error> {
        let _syncing = self.synced.lock().expect("no sync panics");
        let mut state = self.state();
        state.write()?;
        let outcome = state.journal.file().sync_data();
        state.judge_sync(outcome)?;
        let old_files = state.journal.rotate().map_err(unavailable)?;
        // The time must outlive the old files, even if no record does.
        let now = state.now();
        state.journal.append(now, &[]);
        Ok(old_files)
    }

    /// Every position, from the highest down.
    fn strides(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let starts = (0..self.keys()).step_by(STRIDE).rev();
        starts.inspect(|_| thread::yield_now()).map(|start| start..start + STRIDE)
    }
}

fn copies<'a>(records: impl Iterator<Item = (&'a str, &'a Record)>) -> Vec<Change> {
    records.map(|(key, record)| (key.to_owned(), Some(record.clone()))).collect()
}
