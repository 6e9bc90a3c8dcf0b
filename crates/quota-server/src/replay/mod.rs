//! What a policy would have made of a log of calls.

mod log;

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use plimsoll_quota::{Bill, Error, Memory, Name, Policy, Time};
use serde::Serialize;

use self::log::Call;
use crate::Fault;

const MAX_LINE_BYTES: usize = 64 << 10;
/// They are all held in memory, to be put in order.
const MAX_CALLS: usize = 5_000_000;

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Replay {
    pub calls: usize,
    pub allowed: usize,
    /// A call counts under each limit that it would have exceeded.
    pub refusals_by_limit: BTreeMap<Name, usize>,
    /// In order of time.
    pub refused: Vec<Refused>,
}

#[derive(Debug, Serialize)]
pub struct Refused {
    pub line: usize,
    pub time: Time,
    pub reason: String,
}

/// Starts from no usage and no adjustments. `name` is the log's, for errors.
pub fn replay(policy: &Policy, name: &str, log: impl Read) -> Result<Replay, Fault> {
    let mut calls = read(policy, name, log)?;
    // Gateways log a call when it ends, and several logs may have been joined.
    calls.sort_by_key(|call| call.time);
    let (mut records, mut replay) = (Memory::default(), Replay { calls: calls.len(), ..Replay::default() });
    for Priced { line, time, bill } in calls {
        let reason = match bill.and_then(|bill| records.transact(time, |records| records.charge(&bill))) {
            Ok(decision) => {
                for standing in decision.violations() {
                    *replay.refusals_by_limit.entry(standing.item.limit.name.clone()).or_default() += 1;
                }
                decision.refusal().map(ToString::to_string)
            }
            Err(error) => Some(error.to_string()),
        };
        match reason {
            Some(reason) => replay.refused.push(Refused { line, time, reason }),
            None => replay.allowed += 1,
        }
    }
    Ok(replay)
}

struct Priced {
    line: usize,
    time: Time,
    bill: Result<Bill, Error>,
}

fn read(policy: &Policy, name: &str, log: impl Read) -> Result<Vec<Priced>, Fault> {
    let mut log = BufReader::new(DecodeReaderBytesBuilder::new().build(log));
    let (mut calls, mut line) = (Vec::new(), 1);
    let fault = |line: usize, cause: String| format!("{name}:{line}: {cause}");
    while let Some(text) = next_line(&mut log).map_err(|cause| fault(line, cause))? {
        // A line may also end in a lone carriage return.
        for text in text.trim_end().split('\r') {
            // Each of several joined files may start with a byte order mark.
            let text = text.trim_start_matches('\u{feff}').trim();
            if !text.is_empty() && !text.starts_with('#') {
                let call = Call::parse(text).map_err(|cause| fault(line, cause))?;
                // A log does not tell when an allocation was released.
                calls.push(Priced { line, time: call.time, bill: call.bill(policy).map(Bill::without_allocations) });
            }
            if calls.len() > MAX_CALLS {
                return Err(fault(line, format!("the log has more than the limit of {MAX_CALLS} calls")).into());
            }
            line += 1;
        }
    }
    if calls.is_empty() { Err(format!("{name}: there is no call in it").into()) } else { Ok(calls) }
}

fn next_line(log: &mut impl BufRead) -> Result<Option<String>, String> {
    let mut bytes = Vec::new();
    match log.take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut bytes).map_err(|error| error.to_string())? {
        0 => Ok(None),
        1..=MAX_LINE_BYTES => Ok(Some(String::from_utf8_lossy(&bytes).into_owned())),
        _ => Err(format!("the line is longer than the limit of {} KiB", MAX_LINE_BYTES >> 10)),
    }
}
