//! The answer to a Prometheus range query, whole or as `promtool query range -o json` prints it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;

use super::number::Style;
use super::series::{self, Series};
use super::{Fault, clock};

#[derive(Deserialize)]
struct Answer<'a> {
    error: Option<String>,
    #[serde(borrow)]
    data: Option<Data<'a>>,
}

#[derive(Deserialize)]
struct Data<'a> {
    #[serde(borrow)]
    result: Vec<Stream<'a>>,
}

#[derive(Deserialize)]
struct Stream<'a> {
    #[serde(default)]
    metric: BTreeMap<String, String>,
    #[serde(borrow)]
    values: Option<Vec<Sample<'a>>>,
}

#[derive(Deserialize)]
struct Sample<'a>(f64, #[serde(borrow)] Cow<'a, str>);

pub(super) fn read(text: &str) -> Result<Vec<Series>, Fault> {
    let malformed =
        |error: serde_json::Error| Fault(Some(error.line()), format!("not the answer to a range query: {error}"));
    let streams = if text.trim_start().starts_with('[') {
        serde_json::from_str(text).map_err(malformed)?
    } else {
        match serde_json::from_str(text).map_err(malformed)? {
            Answer { error: Some(error), .. } => return Err(format!("the query failed: {error}").into()),
            Answer { data, .. } => data.ok_or("not the answer to a range query: it has no data".to_owned())?.result,
        }
    };
    series::check_size(streams.len(), streams.iter().flat_map(|stream| &stream.values).map(Vec::len).sum())?;
    Ok(streams.into_iter().map(Stream::into_series).collect::<Result<_, _>>()?)
}

impl Stream<'_> {
    fn into_series(mut self) -> Result<Series, String> {
        let metric = self.metric.remove("__name__").unwrap_or_default();
        let labels: Vec<_> = self.metric.iter().map(|(key, value)| format!("{key}={value:?}")).collect();
        let mut series = Series { name: format!("{metric}{{{}}}", labels.join(", ")), ..Series::default() };
        for Sample(seconds, value) in self.values.ok_or("it holds one instant; ask /api/v1/query_range instead")? {
            if !(0.0..=u64::MAX as f64).contains(&seconds) {
                return Err(format!("{}: {seconds:e} is not a Unix time", series.name));
            }
            let replicas = series::replicas(&value, Style::DecimalPoint)
                .map_err(|_| format!("{}: {value:?} is not a number of replicas", series.name))?;
            series.samples.extend(replicas.map(|replicas| (clock::from_number(seconds), replicas)));
        }
        Ok(series)
    }
}
