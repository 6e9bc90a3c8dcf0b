use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

const NANO: i128 = 1_000_000_000;
/// Kubernetes caps a quantity at the largest 64-bit integer.
const MAX_NANOS: i128 = i64::MAX as i128 * NANO;
const BINARY_SUFFIXES: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
/// More significant digits than this only decide whether the last billionth rounds up.
const DECIMAL_DIGITS: usize = 28;
/// As many as fit in 128 bits when multiplied by `Ei`.
const BINARY_DIGITS: usize = 19;

/// A non-negative Kubernetes quantity, exact to a billionth.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quantity {
    nanos: i128,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum QuantityError {
    #[error("{0:?} is not a quantity such as 4, 500m or 16Gi")]
    Malformed(String),
    #[error("{0} is negative")]
    Negative(String),
}

impl Quantity {
    pub const fn from_units(units: i64) -> Self {
        Self { nanos: units as i128 * NANO }
    }

    pub const fn from_millis(millis: i64) -> Self {
        Self { nanos: millis as i128 * (NANO / 1000) }
    }

    /// Rounded up, as the scheduler does.
    pub fn units(self) -> i64 {
        self.in_steps_of(NANO)
    }

    /// Rounded up, as the scheduler does.
    pub fn millis(self) -> i64 {
        self.in_steps_of(NANO / 1000)
    }

    pub fn is_whole(self) -> bool {
        self.nanos % NANO == 0
    }

    /// For people: a large odd number of bytes becomes `15.3Gi`.
    pub fn rounded(self) -> String {
        let exact = self.to_string();
        match (self.units().max(1).ilog2() / 10).min(6) {
            rank @ 2.. if exact.len() > 5 => {
                let scaled = format!("{:.1}", self.units() as f64 / (1_u64 << (10 * rank)) as f64);
                format!("{}{}", scaled.trim_end_matches(".0"), BINARY_SUFFIXES[rank as usize - 1])
            }
            _ => exact,
        }
    }

    fn in_steps_of(self, step: i128) -> i64 {
        i64::try_from((self.nanos + step - 1) / step).unwrap_or(i64::MAX)
    }
}

impl Add for Quantity {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self { nanos: (self.nanos + other.nanos).min(MAX_NANOS) }
    }
}

impl Sub for Quantity {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self { nanos: (self.nanos - other.nanos).max(0) }
    }
}

/// The powers of two and of ten that a suffix multiplies by.
fn scale(suffix: &str) -> Option<(u32, i64)> {
    if let Some(rank) = BINARY_SUFFIXES.iter().position(|&known| known == suffix) {
        return Some((10 * (rank as u32 + 1), 0));
    }
    if let Some(rank) = DECIMAL_SUFFIXES.iter().position(|&known| known == suffix) {
        return Some((0, 3 * rank as i64 - 9));
    }
    Some((0, suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into()))
}

impl FromStr for Quantity {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, QuantityError> {
        let malformed = || QuantityError::Malformed(text.to_owned());
        let signed = text.trim();
        let unsigned = signed.strip_prefix(['+', '-']).unwrap_or(signed);
        let (number, suffix) =
            unsigned.split_at(unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if fraction.contains('.') || whole.len() + fraction.len() == 0 {
            return Err(malformed());
        }
        let (twos, tens) = scale(suffix).ok_or_else(malformed)?;

        let mut digits =
            whole.bytes().chain(fraction.bytes()).map(|digit| digit - b'0').skip_while(|&digit| digit == 0);
        let significant = if twos == 0 { DECIMAL_DIGITS } else { BINARY_DIGITS };
        let mantissa = digits.by_ref().take(significant).fold(0, |sum, digit| sum * 10 + i128::from(digit));
        let (dropped, inexact) = digits.fold((0, false), |(count, inexact), digit| (count + 1, inexact || digit != 0));
        if mantissa == 0 {
            return Ok(Self::default());
        }
        if signed.starts_with('-') {
            return Err(QuantityError::Negative(text.to_owned()));
        }
        let value = (mantissa + i128::from(inexact)) << twos;
        let exponent = 9 + tens + dropped - fraction.len() as i64;
        let power = u32::try_from(exponent.unsigned_abs()).ok().and_then(|exponent| 10_i128.checked_pow(exponent));
        let nanos = if exponent >= 0 {
            power.and_then(|power| value.checked_mul(power)).unwrap_or(MAX_NANOS)
        } else {
            power.map_or(1, |power| (value - 1) / power + 1)
        };
        Ok(Self { nanos: nanos.min(MAX_NANOS) })
    }
}

/// Exact, with a binary suffix from `Ki` up where one divides it and a decimal one would not.
impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((step, suffix)) =
            [(NANO, ""), (1_000_000, "m"), (1000, "u"), (1, "n")].into_iter().find(|(step, _)| self.nanos % step == 0)
            && step != NANO
        {
            return write!(f, "{}{suffix}", self.nanos / step);
        }
        let units = self.nanos / NANO;
        // Counts of cores and machines stay plain: 2048 cores are not `2Ki`.
        match (units.trailing_zeros() / 10).min(6) {
            rank @ 1.. if units >= 1 << 20 => {
                write!(f, "{}{}", units >> (10 * rank), BINARY_SUFFIXES[rank as usize - 1])
            }
            _ => write!(f, "{units}"),
        }
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(QuantityVisitor)
    }
}

struct QuantityVisitor;

impl de::Visitor<'_> for QuantityVisitor {
    type Value = Quantity;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a quantity such as 4, 500m or 16Gi")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Quantity, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

    use super::*;

    fn quantity(text: &str) -> Quantity {
        text.parse().unwrap()
    }

    #[test]
    fn every_spelling_is_exact() {
        for (text, millis) in [
            ("0", 0),
            ("-0", 0),
            ("+2", 2000),
            (".5", 500),
            ("5.", 5000),
            ("0.1", 100),
            ("100m", 100),
            ("1e3", 1_000_000),
            ("1E-3", 1),
            ("1.5Ki", 1_536_000),
            ("2k", 2_000_000),
            ("1n", 1),
            ("1e-999", 1),
            ("1.0000000000000000000000001", 1001),
        ] {
            assert_eq!(quantity(text).millis(), millis, "{text}");
        }
        assert_eq!(quantity("1E").units(), 10_i64.pow(18));
        assert_eq!(quantity("99999999999999999999999Ei").units(), i64::MAX);
    }

    #[test]
    fn near_misses_are_refused() {
        for text in ["", "Gi", "1gi", "1GB", "1 Gi", "1K", "1.2.3", "1,5", "1e", "1e1.5", "0x10", "--1", "-1", "."] {
            assert!(text.parse::<Quantity>().is_err(), "{text}");
        }
    }

    #[test]
    fn what_is_printed_reads_back() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for _ in 0..2000 {
            let suffixes = [&BINARY_SUFFIXES[..], &DECIMAL_SUFFIXES[..]].concat();
            let suffix = suffixes[rng.random_range(0..suffixes.len())];
            let value = quantity(&format!("{}.{}{suffix}", rng.random_range(0..5000), rng.random_range(0..100)));
            assert_eq!(quantity(&value.to_string()), value);
        }
        assert_eq!(quantity(&quantity("1.8Ei").to_string()), quantity("1.8Ei"));
        assert_eq!(["2048", "131072Mi", "1.5"].map(|text| quantity(text).to_string()), ["2048", "128Gi", "1500m"]);
    }

    #[test]
    fn moving_the_point_against_the_exponent_changes_nothing() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for _ in 0..2000 {
            let millis = rng.random_range(0..i64::MAX) >> rng.random_range(0..63);
            let digits = format!("00{millis}");
            let (whole, fraction) = digits.split_at(rng.random_range(0..=digits.len()));
            let text = format!("{whole}.{fraction}e{}", fraction.len() as i64 - 3);
            assert_eq!(quantity(&text), Quantity::from_millis(millis), "{text}");
        }
    }
}
