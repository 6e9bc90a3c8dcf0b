//! One line of a log of calls: JSON, or an access log of nginx, Traefik, Apache or Envoy.

use std::collections::BTreeMap;

use jiff::Timestamp;
use plimsoll_quota::{Bill, Dimensions, Error, Policy, Time};
use serde::Deserialize;

/// Other fields are skipped, so that a gateway's own log can serve.
#[derive(Default, Deserialize)]
pub struct Call {
    pub time: Time,
    operation: Option<String>,
    #[serde(default)]
    dimensions: Dimensions,
    method: Option<String>,
    path: Option<String>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
}

impl Call {
    pub fn parse(line: &str) -> Result<Self, String> {
        if !line.starts_with('{') {
            let expected = "expected a JSON object, or an access log's [time] \"METHOD path\"";
            return Self::from_access_log(line).ok_or_else(|| expected.to_owned());
        }
        let call: Self = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(line))
            .map_err(|error| error.to_string().replace(" at line 1 column", " at column"))?;
        // A second call on the line must not be skipped in silence.
        serde_json::from_str::<serde::de::IgnoredAny>(line).map_err(|_| "expected one JSON object on a line")?;
        if call.operation.is_none() && (call.method.is_none() || call.path.is_none()) {
            return Err("a call needs an operation, or a method and a path".to_owned());
        }
        Ok(call)
    }

    fn from_access_log(line: &str) -> Option<Self> {
        let (before, after) = line.split_once("] \"")?;
        let (_, time) = before.rsplit_once('[')?;
        let time = Timestamp::strptime("%d/%b/%Y:%H:%M:%S %z", time).or_else(|_| time.parse()).ok()?;
        let mut words = after.split_once('"')?.0.split(' ').map(str::to_owned);
        Some(Self { time: time.into(), method: words.next(), path: words.next(), ..Self::default() })
    }

    pub fn bill(&self, policy: &Policy) -> Result<Bill, Error> {
        if let Some(operation) = &self.operation {
            return policy.bill(operation, &self.dimensions);
        }
        let header = |wanted: &str| {
            self.headers.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value.as_str())
        };
        let [method, path] = [&self.method, &self.path].map(|text| text.as_deref().unwrap_or_default());
        policy.bill_request(method, path, header)
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};
    use serde_json::json;

    use super::*;

    #[test]
    fn any_call_reads_the_same_in_every_format() {
        let (mut rng, pieces) = (ChaCha8Rng::seed_from_u64(1), ["/", "a", "[", "]", "%22", "?q=", "{", "é", "#"]);
        for _ in 0..500 {
            let time = Timestamp::from_second(rng.random_range(0..4_000_000_000)).unwrap();
            let zone = jiff::tz::TimeZone::fixed(jiff::tz::offset(rng.random_range(-11..13)));
            let local = time.to_zoned(zone).strftime("%d/%b/%Y:%H:%M:%S %z");
            let path: String = (0..rng.random_range(1..6)).map(|_| pieces[rng.random_range(0..pieces.len())]).collect();
            for line in [
                format!(r#"[::1] - ann [{local}] "PUT {path} HTTP/1.1" 200 2 "-" "agent [en] " "x""#),
                format!(r#"[{time:.3}] "PUT {path} HTTP/2" 200 - 0 2 "agent""#),
                json!({"time": time.to_string(), "method": "PUT", "path": path}).to_string(),
            ] {
                let call = Call::parse(&line).unwrap();
                assert_eq!((call.time, call.method.unwrap(), &call.path.unwrap()), (time.into(), "PUT".into(), &path));
            }
        }
    }
}
