use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::Name;

/// Milliseconds since the Unix epoch. It reads and writes as RFC 3339.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(i64);

impl Time {
    pub const fn from_unix_seconds(seconds: i64) -> Self {
        Self(seconds.saturating_mul(1000))
    }

    pub const fn unix_seconds(self) -> i64 {
        self.0.div_euclid(1000)
    }

    /// Kubernetes keeps most timestamps to the second.
    pub const fn whole_seconds(self) -> Self {
        Self::from_unix_seconds(self.unix_seconds())
    }

    /// Zero if `earlier` is not earlier.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).max(0).unsigned_abs())
    }
}

fn millis(duration: Duration) -> i64 {
    i64::try_from(duration.as_millis()).unwrap_or(i64::MAX)
}

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Self {
        Self(time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, millis))
    }
}

impl Add<Duration> for Time {
    type Output = Self;
    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(millis(duration)))
    }
}

impl Sub<Duration> for Time {
    type Output = Self;
    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(millis(duration)))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Timestamp::from_millisecond(self.0).unwrap_or(Timestamp::MAX).fmt(f)
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl FromStr for Time {
    type Err = jiff::Error;

    fn from_str(text: &str) -> Result<Self, jiff::Error> {
        text.parse().map(|timestamp: Timestamp| Self(timestamp.as_millisecond()))
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Name::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

/// Reads Go's spelling of a duration (`90s`, `1h30m`, `0`), and days of 24 hours (`7d`).
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    if text == "0" {
        return Ok(Duration::ZERO);
    }
    text.parse::<Span>()
        .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
        .and_then(Duration::try_from)
        .map_err(|_| format!("{text:?} is not a duration such as 90s, 20m, 1h30m or 7d"))
}

/// Such as `1m30s`, to the nearest second.
pub fn format_duration(duration: Duration) -> String {
    let seconds = SignedDuration::from_secs(millis(duration).saturating_add(500) / 1000);
    format!("{seconds:#}").replace(' ', "")
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

    use super::*;

    #[test]
    fn durations_read_as_go_writes_them() {
        for (text, millis) in [("0", 0), ("500ms", 500), ("1.5h", 5_400_000), ("1h30m", 5_400_000), ("2d", 172_800_000)]
        {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(millis)), "{text}");
        }
        for text in ["", "20", "-5s", "soon", "1mo"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
        assert_eq!(format_duration(Duration::from_millis(90_025)), "1m30s");
    }

    #[test]
    fn a_duration_is_the_sum_of_its_parts_and_reads_back() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for _ in 0..1000 {
            let (mut text, mut seconds) = (String::new(), 0);
            for (unit, length) in [("d", 86_400), ("h", 3600), ("m", 60), ("s", 1)] {
                if rng.random() || (unit == "s" && text.is_empty()) {
                    let count = rng.random_range(0..500);
                    (text, seconds) = (format!("{text}{count}{unit}"), seconds + count * length);
                }
            }
            let duration = Duration::from_secs(seconds);
            assert_eq!(parse_duration(&text), Ok(duration), "{text}");
            assert_eq!(parse_duration(&format_duration(duration)), Ok(duration), "{text}");
        }
    }

    #[test]
    fn a_time_reads_back() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for time in (0..1000).map(|_| Time(rng.random_range(-1 << 42..1 << 46))) {
            assert_eq!(time.to_string().parse::<Time>().unwrap(), time);
        }
    }
}
