//! Records as Redis holds them, and the one script that reads and writes them.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

use plimsoll_quota::{Error, Record, Time};
use redis::aio::MultiplexedConnection;
use redis::{Script, ScriptInvocation};

use crate::store::{FORMAT_VERSION, unavailable};

pub const NAMESPACE: &str = "plimsoll:";
const LATEST_TIME_KEY: &str = "plimsoll:time";
/// A sorted set of every record's key. All have one score, so those with a prefix are a range.
pub const INDEX_KEY: &str = "plimsoll:index";
/// A sorted set of the keys that expire, by when. Redis drops such a key, and the script then takes it off the index.
const EXPIRIES_KEY: &str = "plimsoll:expiries";
/// A key outlives its record, so that a slow replica cannot take a window that has ended for one that never began.
const KEY_MARGIN: Duration = Duration::from_secs(60);

static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("exchange.lua")));

/// Some keys as they were at one instant.
#[derive(Default)]
pub struct Snapshot {
    pub entries: BTreeMap<String, Entry>,
    /// The server's clock, which all replicas go by.
    pub wall: Time,
    /// The time of the latest commit.
    pub latest: Time,
    /// In the whole database, but for the script's own three.
    pub keys: usize,
}

pub struct Entry {
    bytes: Vec<u8>,
    pub record: Option<Record>,
}

pub struct Exchange {
    keys: Vec<String>,
    call: ScriptInvocation<'static>,
}

impl Exchange {
    pub fn read(keys: Vec<String>) -> Self {
        let mut call = SCRIPT.key(&[LATEST_TIME_KEY, INDEX_KEY, EXPIRIES_KEY]);
        for key in &keys {
            call.key(format!("{NAMESPACE}{key}"));
        }
        Self { keys, call }
    }

    pub fn commit(read: &Snapshot, changes: &BTreeMap<String, Option<Record>>, now: Time, deadline: Time) -> Self {
        let mut exchange = Self::read(read.entries.keys().cloned().collect());
        exchange.call.arg(now.0).arg(deadline.0);
        for (key, entry) in &read.entries {
            let record = changes.get(key).unwrap_or(&entry.record).as_ref();
            let expiry = record.and_then(Record::expires).map(|end| (end + KEY_MARGIN).0.to_string());
            exchange.call.arg(&entry.bytes).arg(encode(record)).arg(expiry.unwrap_or_default());
        }
        exchange
    }

    /// `None` once it has committed.
    pub async fn send(self, connection: &mut MultiplexedConnection) -> Result<Option<Snapshot>, Error> {
        let (committed, wall, latest, keys, values): (bool, i64, i64, usize, Vec<Vec<u8>>) =
            self.call.invoke_async(connection).await.map_err(unavailable)?;
        let entry = |(key, bytes): (String, Vec<u8>)| Ok((key, Entry { record: decode(&bytes)?, bytes }));
        let entries = self.keys.into_iter().zip(values).map(entry).collect::<Result<_, Error>>()?;
        Ok((!committed).then_some(Snapshot { entries, wall: Time(wall), latest: Time(latest), keys }))
    }
}

fn encode(record: Option<&Record>) -> Vec<u8> {
    let encode = |record| postcard::to_extend(record, vec![FORMAT_VERSION]).expect("any record can be encoded");
    record.map(encode).unwrap_or_default()
}

pub fn decode(bytes: &[u8]) -> Result<Option<Record>, Error> {
    match bytes {
        [] => Ok(None),
        [FORMAT_VERSION, body @ ..] => {
            postcard::from_bytes(body).map(Some).map_err(|_| unavailable("a record is damaged"))
        }
        [other, ..] => Err(unavailable(format_args!(
            "a record has format version {other}, and this program reads {FORMAT_VERSION}"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_has_fixed_bytes_and_a_version() {
        let bytes = b"\x01\x00\x64\xc0\xa9\x07";
        let record = decode(bytes).unwrap().unwrap();
        assert_eq!(record.expires(), Some(Time(60_000)));
        assert_eq!(encode(Some(&record)), bytes);
        assert!(decode(b"\x02\x00\x64\xc0\xa9\x07").unwrap_err().to_string().contains("format version 2"));
    }
}
