//! Times, as offsets, Unix times or dates. All become milliseconds: since the start, or since 1970.

use std::ops::Range;

use jiff::civil::{Date, DateTime, Time};
use jiff::{Timestamp, tz::TimeZone};
use plimsoll_model::parse_duration;

use super::number::{self, Style};
use super::quoted;

pub(super) type Millis = u64;

/// September 2001. What is below is an offset, and no run is nearly that long.
pub(super) const FIRST_UNIX_TIME: Millis = 1_000_000_000_000;
/// A spreadsheet counts days since 1900. These are 2000 to 2099, read as seconds.
const SPREADSHEET_DATES: Range<Millis> = 36_526_000..73_050_000;
const DATES: [&str; 6] = ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y"];
const TIMES: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];

#[derive(Clone, Copy, Debug)]
pub(super) enum DateOrder {
    DayFirst,
    MonthFirst,
}

pub(super) struct Clock {
    order: DateOrder,
    style: Style,
    /// The first date whose reading depends on the order.
    pub slashed: Option<String>,
    all_like_spreadsheet_dates: bool,
    any_fraction: bool,
}

/// Unix time may come in seconds, or in thousandths, millionths or billionths of one.
pub(super) fn from_number(seconds: f64) -> Millis {
    let mut millis = seconds.min(u64::MAX as f64) * 1000.0;
    while millis >= FIRST_UNIX_TIME as f64 * 1000.0 {
        millis /= 1000.0;
    }
    millis.round() as Millis
}

impl Clock {
    pub fn new(order: DateOrder, style: Style) -> Self {
        Self { order, style, slashed: None, all_like_spreadsheet_dates: true, any_fraction: false }
    }

    pub fn read(&mut self, text: &str) -> Result<Millis, String> {
        let Some(seconds) = number::amount(text, self.style)? else {
            self.all_like_spreadsheet_dates = false;
            let offset = || parse_duration(text).ok()?.as_millis().try_into().ok().filter(|&at| at < FIRST_UNIX_TIME);
            let unknown = || format!("{} is not a time such as 90, 1767225600 or 2026-01-31 12:00:00", quoted(text));
            return self.date(text).or_else(offset).ok_or_else(unknown);
        };
        let millis = from_number(seconds);
        if millis >= FIRST_UNIX_TIME && text.find(['e', 'E']).is_some_and(|digits| digits < 10) {
            return Err(format!("{text:?} has lost its last digits; format the column as a plain number"));
        }
        self.all_like_spreadsheet_dates &= SPREADSHEET_DATES.contains(&millis);
        self.any_fraction |= seconds.fract() != 0.0;
        Ok(millis)
    }

    /// One that names no zone is in UTC.
    fn date(&mut self, text: &str) -> Option<Millis> {
        let text = text.trim_end_matches(" UTC");
        // Go and PostgreSQL's clients put a space before the offset.
        let zoned = text.parse().or_else(|_| Timestamp::strptime("%Y-%m-%d %H:%M:%S%.f %z", text)).ok();
        let moment = zoned.or_else(|| TimeZone::UTC.to_timestamp(self.civil(text)?).ok())?;
        moment.as_millisecond().try_into().ok().filter(|&millis| millis >= FIRST_UNIX_TIME)
    }

    fn civil(&mut self, text: &str) -> Option<DateTime> {
        let (date, time) = match text.find(':') {
            Some(colon) => {
                let (date, time) = text.split_at(text[..colon].rfind([' ', 'T'])?);
                (date.trim_end_matches(','), TIMES.iter().find_map(|format| Time::strptime(format, &time[1..]).ok())?)
            }
            None => (text, Time::midnight()),
        };
        let plain = DATES.iter().find_map(|format| Date::strptime(format, date).ok());
        let date = plain.or_else(|| {
            self.slashed.get_or_insert_with(|| date.to_owned());
            let format = if matches!(self.order, DateOrder::DayFirst) { "%d/%m/%Y" } else { "%m/%d/%Y" };
            Date::strptime(format, date).ok()
        });
        Some(date?.to_datetime(time))
    }

    /// For what shows only in the whole column.
    pub fn check(&self) -> Result<(), String> {
        if self.all_like_spreadsheet_dates && self.any_fraction {
            return Err(
                "the times look like a spreadsheet's day numbers; save them as dates, or as seconds from 0".into()
            );
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

    use super::*;

    #[test]
    fn any_moment_reads_the_same_in_every_spelling() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for _ in 0..200 {
            let seconds = rng.random_range(1_000_000_000..4_000_000_000);
            let moment = Timestamp::from_second(seconds).unwrap();
            let zoned = moment.to_zoned(TimeZone::fixed(jiff::tz::offset(rng.random_range(-11..13))));
            let dated = DATES.iter().chain(&["%-m/%-d/%Y"]).flat_map(|date| {
                [" %H:%M:%S", "T%H:%M:%S.000", ", %-I:%M:%S %p", " %H:%M:%S UTC"]
                    .map(|time| moment.strftime(&format!("{date}{time}")).to_string())
            });
            let offset = ["%FT%T%:z", "%F %T%:z", "%F %T %z"].map(|format| zoned.strftime(format).to_string());
            let unix = ["", ".0", "000", "000000", "000000000"].map(|zeros| format!("{seconds}{zeros}"));
            for text in dated.chain(offset).chain(unix) {
                let mut clock = Clock::new(DateOrder::MonthFirst, Style::DecimalPoint);
                assert_eq!(clock.read(&text), Ok(seconds as Millis * 1000), "{text}");
            }
        }
    }
}
