//! Replicas over time, and the CSV of them that Grafana exports.

use std::collections::BTreeMap;

use super::clock::{Clock, Millis};
use super::number::{self, Style};
use super::table::Table;
use super::{Fault, MAX_ROWS, quoted};

pub(super) const TIME: &[&str] = &["time", "timestamp", "date", "datetime", "timeutc", "at", "seconds"];
/// With such a column, each row holds a sample of the series that it names.
const NAME: &[&str] = &["series", "metric", "workload", "deployment", "name"];
const VALUE: &[&str] = &["value", "replicas"];
const GAPS: [&str; 5] = ["", "nan", "null", "undefined", "-"];
const MAX_SERIES: usize = 10_000;

#[derive(Debug, Default, PartialEq)]
pub(super) struct Series {
    /// A legend, or a metric with its labels in Prometheus's notation.
    pub name: String,
    pub samples: Vec<(Millis, u32)>,
    /// Its first bad value, which matters only if the series is used.
    pub fault: Option<Fault>,
}

/// An average rounds up, and a gap is no sample.
pub(super) fn replicas(text: &str, style: Style) -> Result<Option<u32>, String> {
    match number::amount(text, style)? {
        Some(replicas) => Ok(Some(replicas.ceil() as u32)),
        None if GAPS.iter().any(|gap| text.eq_ignore_ascii_case(gap)) => Ok(None),
        None => Err(format!("{} is not a number of replicas; in Grafana, turn off \"Formatted data\"", quoted(text))),
    }
}

pub(super) fn check_size(series: usize, samples: usize) -> Result<(), String> {
    if series > MAX_SERIES || samples > MAX_ROWS {
        return Err(format!("larger than the limit of {MAX_SERIES} series or {MAX_ROWS} samples"));
    }
    Ok(())
}

pub(super) fn read(table: &Table<'_>, clock: &mut Clock) -> Result<Vec<Series>, Fault> {
    let time = table.required(TIME)?;
    let by_row = match table.column(NAME)? {
        Some(name) => table.column(VALUE)?.map(|value| (name, value)),
        None => None,
    };
    let columns: Vec<_> = match by_row {
        Some((_, value)) => vec![value],
        None => (0..table.header.len()).filter(|&column| column != time).collect(),
    };
    check_size(columns.len(), 0)?;
    let (mut all, mut samples) = (BTreeMap::<String, Series>::new(), 0);
    table.for_each_row(|row| {
        let at = row.parse(time, |text| clock.read(text))?;
        for &column in &columns {
            let name = by_row.map_or(&*table.header[column], |(name, _)| row.cell(name));
            let series = all.entry(name.to_owned()).or_default();
            if series.fault.is_none() {
                match row.parse(column, |text| replicas(text, table.style)) {
                    Ok(replicas) => series.samples.extend(replicas.map(|replicas| (at, replicas))),
                    Err(fault) => series.fault = Some(fault),
                }
            }
        }
        samples += columns.len();
        Ok(check_size(all.len(), samples)?)
    })?;
    Ok(all.into_iter().map(|(name, series)| Series { name, ..series }).collect())
}
