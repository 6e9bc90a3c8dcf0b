//! Recorded demand: pods with their lifetimes, or the replicas of workloads over time.

mod clock;
mod number;
mod pods;
mod prometheus;
mod replay;
mod series;
mod table;
mod workloads;

use plimsoll_model::manifest::{InputError, Source};

use self::clock::{Clock, DateOrder};
use self::pods::Lifetime;
pub(crate) use self::replay::{Replay, Step, with_requests};
use self::series::Series;
use self::table::Table;
pub(crate) use self::workloads::{Candidate, named};

/// Of pods, or of samples.
const MAX_ROWS: usize = 10_000_000;

#[derive(Debug)]
pub struct Trace {
    file: String,
    content: Content,
    notes: Vec<String>,
}

#[derive(Debug, PartialEq)]
enum Content {
    Pods(Vec<Lifetime>),
    Replicas(Vec<Series>),
}

/// What is wrong with a trace, and on which line.
#[derive(Clone, Debug, PartialEq)]
struct Fault(Option<usize>, String);

impl From<String> for Fault {
    fn from(cause: String) -> Self {
        Self(None, cause)
    }
}

impl Fault {
    fn in_file(self, file: &str) -> InputError {
        InputError::in_file(file, self.0, self.1)
    }
}

/// A cell in quotes, cut to a length that suits a message. A stray quote can make one cell of many rows.
fn quoted(text: &str) -> String {
    let shown = &text[..text.floor_char_boundary(60)];
    format!("{shown:?}{}", if shown.len() < text.len() { "..." } else { "" })
}

impl Trace {
    /// The content tells the format: a CSV of pods, a CSV of replicas, or the JSON of a Prometheus range query.
    pub fn read(source: &Source) -> Result<Self, InputError> {
        let text = source.text();
        let read = if text.trim_start().starts_with(['{', '[']) {
            prometheus::read(text).map(|series| (Content::Replicas(series), Vec::new()))
        } else {
            read_table(text)
        };
        let (content, notes) = read.map_err(|fault| fault.in_file(&source.name))?;
        Ok(Self { file: source.name.clone(), content, notes })
    }
}

/// Dates such as 1/2/2026 are read both ways, and the rest of the file must rule one out.
fn read_table(text: &str) -> Result<(Content, Vec<String>), Fault> {
    let table = Table::find(text, &[pods::CREATED, series::TIME].concat()).ok_or_else(|| {
        "found no header; a trace of pods has the columns created, deleted, cpu and memory, \
         and one of replicas has a time and a column for each workload"
            .to_owned()
    })?;
    let of_pods = table.column(pods::CREATED)?.is_some();
    let read = |order| {
        let mut clock = Clock::new(order, table.style);
        let content = if of_pods {
            pods::read(&table, &mut clock).map(|(pods, notes)| (Content::Pods(pods), notes))
        } else {
            series::read(&table, &mut clock).map(|series| (Content::Replicas(series), Vec::new()))
        };
        (content.and_then(|content| Ok(clock.check().map(|()| content)?)), clock.slashed)
    };
    let (day_first, slashed) = read(DateOrder::DayFirst);
    let Some(date) = slashed else { return day_first };
    match (day_first, read(DateOrder::MonthFirst).0) {
        (Ok(one), Ok(other)) if one != other => {
            Err(format!("{date:?} may have the day or the month first; write dates as 2026-01-31").into())
        }
        (Ok(content), _) | (_, Ok(content)) => Ok(content),
        (Err(one), Err(other)) => Err(if one.0 > other.0 { one } else { other }),
    }
}
