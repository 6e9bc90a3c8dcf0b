//! Records in Redis or Valkey, shared by replicas.
//!
//! A replica runs its waiting transactions as one batch on a snapshot, and commits by compare-and-swap. So replicas
//! contend with each other, and their clients do not.

mod batch;
mod snapshot;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use plimsoll_quota::{Error, Memory, Prefix, SteadyClock, Transaction};
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client};
use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio::time::timeout;
use tracing::{error, info, warn};

use self::batch::Job;
use self::snapshot::{Exchange, INDEX_KEY, NAMESPACE, Snapshot, decode};
use super::unavailable;
use crate::Fault;

const PATIENCE: Duration = Duration::from_secs(5);
/// An idle replica still follows the server's clock and health.
const HEARTBEAT: Duration = Duration::from_secs(1);
const MAX_WAITING: usize = 10_000;
const MAX_BATCH: usize = 256;
const PAGE: usize = 1000;
const DURABLE_SETTINGS: [(&str, &str); 3] =
    [("appendonly", "yes"), ("appendfsync", "always"), ("maxmemory-policy", "noeviction")];

pub struct Redis {
    client: Client,
    jobs: Sender<Box<dyn Job>>,
    keys: Arc<AtomicUsize>,
}

impl Redis {
    /// The server need not be up yet.
    pub fn open(url: &str, max_keys: usize) -> Result<Self, Fault> {
        let client = Client::open(url).map_err(|error| format!("--redis takes redis://HOST:PORT/DB ({error})"))?;
        let (jobs, waiting) = mpsc::channel(MAX_WAITING);
        let keys = Arc::<AtomicUsize>::default();
        let committer = Committer {
            client: client.clone(),
            connection: None,
            clock: SteadyClock::default(),
            opened: Instant::now(),
            keys: Arc::clone(&keys),
            max_keys,
        };
        tokio::spawn(committer.run(waiting));
        Ok(Self { client, jobs, keys })
    }

    pub async fn transact<T: Send + 'static>(
        &self,
        work: impl Fn(&mut Transaction<'_>) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (job, outcome) = batch::job(work);
        self.jobs.try_send(job).map_err(|_| unavailable("too many calls are waiting for it"))?;
        in_time(async { outcome.await.map_err(unavailable)? }).await
    }

    /// Reads only the records that it gives.
    pub async fn scan(&self, prefixes: &[Prefix]) -> Result<Memory, Error> {
        let (mut connection, mut found) = (connect(&self.client).await?, Memory::default());
        for prefix in prefixes {
            let first = format!("{NAMESPACE}{}", prefix.as_str());
            // No UTF-8 text holds the byte 0xff.
            let (mut start, end) = (format!("[{first}"), [b"(", first.as_bytes(), b"\xff"].concat());
            loop {
                let mut page = redis::cmd("ZRANGEBYLEX");
                page.arg(INDEX_KEY).arg(&start).arg(&end).arg("LIMIT").arg(0).arg(PAGE);
                let keys: Vec<String> = page.query_async(&mut connection).await.map_err(unavailable)?;
                let Some(last) = keys.last() else { break };
                let values = redis::cmd("MGET").arg(&keys).query_async(&mut connection).await;
                let values: Vec<Option<Vec<u8>>> = values.map_err(unavailable)?;
                for (key, value) in keys.iter().zip(values) {
                    found.apply([(key[NAMESPACE.len()..].to_owned(), decode(&value.unwrap_or_default())?)]);
                }
                if keys.len() < PAGE {
                    break;
                }
                start = format!("({last}");
            }
        }
        Ok(found)
    }

    pub fn keys(&self) -> usize {
        self.keys.load(Ordering::Relaxed)
    }
}

struct Committer {
    client: Client,
    connection: Option<MultiplexedConnection>,
    clock: SteadyClock,
    opened: Instant,
    keys: Arc<AtomicUsize>,
    max_keys: usize,
}

impl Committer {
    async fn run(mut self, mut waiting: Receiver<Box<dyn Job>>) {
        let (mut jobs, mut was_up) = (Vec::new(), true);
        while timeout(HEARTBEAT, waiting.recv_many(&mut jobs, MAX_BATCH)).await != Ok(0) {
            jobs.retain(|job| job.is_wanted());
            let outcome = in_time(self.commit(&mut jobs)).await;
            match (&outcome, std::mem::replace(&mut was_up, outcome.is_ok())) {
                (Err(cause), true) => error!("{cause}"),
                (Ok(()), false) => info!("the quota store is back"),
                _ => {}
            }
            jobs.drain(..).for_each(|job| job.finish(&outcome));
        }
    }

    /// A write whose fate is unknown is never sent again.
    async fn commit(&mut self, jobs: &mut [Box<dyn Job>]) -> Result<(), Error> {
        // A connection that fails is not put back.
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => warn_unless_durable(connect(&self.client).await?).await,
        };
        // A first run on nothing tells which keys to read.
        let nothing = Snapshot::default();
        let mut exchange = Exchange::read(batch::run(jobs, &nothing, nothing.wall, usize::MAX).keys());
        while let Some(snapshot) = exchange.send(&mut connection).await? {
            self.keys.store(snapshot.keys, Ordering::Relaxed);
            let now = self.clock.read(snapshot.wall.max(snapshot.latest), self.opened.elapsed());
            let draft = batch::run(jobs, &snapshot, now, self.max_keys.saturating_sub(snapshot.keys));
            exchange = match (draft.has_all_it_read(), draft.changes.is_empty()) {
                (false, _) => Exchange::read(draft.keys()),
                (true, false) => Exchange::commit(&snapshot, &draft.changes, now, snapshot.wall + PATIENCE),
                (true, true) => break,
            };
        }
        self.connection = Some(connection);
        Ok(())
    }
}

async fn connect(client: &Client) -> Result<MultiplexedConnection, Error> {
    let config =
        AsyncConnectionConfig::new().set_connection_timeout(Some(PATIENCE)).set_response_timeout(Some(PATIENCE));
    client.get_multiplexed_async_connection_with_config(&config).await.map_err(unavailable)
}

/// Hosted servers often hide their settings, and then it says nothing.
async fn warn_unless_durable(mut connection: MultiplexedConnection) -> MultiplexedConnection {
    for (name, needed) in DURABLE_SETTINGS {
        let found = redis::cmd("CONFIG").arg("GET").arg(name).query_async(&mut connection).await;
        let found: HashMap<String, String> = found.unwrap_or_default();
        if let Some(value) = found.get(name).filter(|&value| value != needed) {
            warn!("the store may forget what it has acknowledged: its {name} is {value}, not {needed}");
        }
    }
    connection
}

async fn in_time<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    timeout(PATIENCE, work).await.map_err(|_| unavailable(format_args!("it was silent for {PATIENCE:?}")))?
}
