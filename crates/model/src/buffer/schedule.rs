//! Sizes by weekday and time of day, such as `Mon-Fri 08:00-18:00 40; Sat,Sun 22:00-02:00 10%`.

use jiff::civil::{self, Date};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use crate::{Count, Time};

const DAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const EXAMPLE: &str = "Mon-Fri 08:00-18:00 40";
const MAX_WINDOWS: usize = 200;
pub(super) const UTC: TimeZone = TimeZone::UTC;

#[derive(Clone, Debug, PartialEq)]
pub struct Schedule {
    zone: TimeZone,
    windows: Vec<Window>,
}

#[derive(Clone, Debug, PartialEq)]
struct Window {
    /// On which it opens, from Monday.
    days: [bool; 7],
    opens: civil::Time,
    /// On the next day, unless that is later than `opens`.
    closes: civil::Time,
    size: Count,
}

pub(super) fn zone(name: &str) -> Result<TimeZone, String> {
    TimeZone::get(name).map_err(|_| format!("{name:?} is not a time zone such as Europe/Berlin"))
}

fn day(name: &str) -> Result<usize, String> {
    let is_it = |day: &&str| name.len() >= 3 && day.starts_with(&name.to_lowercase());
    DAYS.iter().position(is_it).ok_or_else(|| format!("{name:?} is not a day of the week"))
}

fn days(text: &str) -> Result<[bool; 7], String> {
    let mut days = [text.is_empty(); 7];
    for range in text.split_terminator(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (first, last) = (day(first)?, day(last)?);
        (0..=(last + 7 - first) % 7).for_each(|offset| days[(first + offset) % 7] = true);
    }
    Ok(days)
}

fn time_of_day(text: &str) -> Result<civil::Time, String> {
    let spelled = if text == "24:00" { "00:00" } else { text };
    civil::Time::strptime("%H:%M", spelled).map_err(|_| format!("{text:?} is not a time such as 08:00"))
}

impl Window {
    fn parse(text: &str) -> Result<Self, String> {
        let malformed = || format!("write each window as days, hours and size, such as {EXAMPLE:?}");
        let words: Vec<_> = text.split_whitespace().collect();
        let [on @ .., hours, size] = &words[..] else { return Err(malformed()) };
        let (opens, closes) = hours.split_once('-').ok_or_else(malformed)?;
        let number = |digits: &str| digits.parse().map_err(|_| format!("{size:?} is not a size such as 40 or 25%"));
        Ok(Self {
            days: days(&on.concat())?,
            opens: time_of_day(opens)?,
            closes: time_of_day(closes)?,
            size: match size.strip_suffix('%') {
                Some(percent) => Count::Percent(number(percent)?),
                None => Count::Pods(number(size)?),
            },
        })
    }

    /// A time that daylight saving skips is taken an hour later, and one that it repeats is taken the first time.
    fn on(&self, date: Date, zone: &TimeZone) -> Option<(Time, Time)> {
        self.days[date.weekday().to_monday_zero_offset() as usize].then_some(())?;
        let instant = |date: Date, time| {
            Some(Time::from_unix_seconds(zone.to_timestamp(date.to_datetime(time)).ok()?.as_second()))
        };
        let last_day = if self.opens < self.closes { date } else { date.tomorrow().ok()? };
        Some((instant(date, self.opens)?, instant(last_day, self.closes)?))
    }
}

impl Schedule {
    pub(super) fn parse(text: &str, zone: TimeZone) -> Result<Self, String> {
        let lines = text.split([';', '\n']).map(str::trim).filter(|line| !line.is_empty());
        let window = |line| Window::parse(line).map_err(|cause| format!("{line:?}: {cause}"));
        let windows: Vec<_> = lines.take(MAX_WINDOWS + 1).map(window).collect::<Result<_, _>>()?;
        if windows.len() > MAX_WINDOWS {
            return Err(format!("a schedule has at most {MAX_WINDOWS} windows"));
        }
        Ok(Self { zone, windows })
    }

    pub fn has_percentage(&self) -> bool {
        self.windows.iter().any(|window| matches!(window.size, Count::Percent(_)))
    }

    /// The sizes of the windows that are open, and when a window next opens or closes.
    pub fn at(&self, now: Time) -> (Vec<Count>, Option<Time>) {
        let today = self.zone.to_datetime(Timestamp::from_second(now.unix_seconds()).unwrap_or_default()).date();
        let (mut open, mut edges) = (Vec::new(), Vec::new());
        for date in (-1..=7).filter_map(|offset| today.checked_add(offset.days()).ok()) {
            for window in &self.windows {
                let Some((opens, closes)) = window.on(date, &self.zone) else { continue };
                open.extend((opens <= now && now < closes).then_some(window.size));
                edges.extend([opens, closes]);
            }
        }
        (open, edges.into_iter().filter(|&edge| edge > now).min())
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

    use super::*;

    fn at(schedule: &str, zone_name: &str, time: &str) -> (Vec<Count>, String) {
        let now = Time::from_unix_seconds(time.parse::<Timestamp>().unwrap().as_second());
        let (open, next) = Schedule::parse(schedule, zone(zone_name).unwrap()).unwrap().at(now);
        (open, next.unwrap().to_string())
    }

    #[test]
    fn a_window_follows_local_time_across_a_change_of_clocks() {
        let office = |time| at("Mon-Fri 08:00-18:00 40", "Europe/Berlin", time);
        assert_eq!(office("2027-03-26T07:00:00Z"), (vec![Count::Pods(40)], "2027-03-26T17:00:00Z".into()));
        assert_eq!(office("2027-03-26T17:00:00Z"), (vec![], "2027-03-29T06:00:00Z".into()));
    }

    #[test]
    fn a_night_belongs_to_the_day_on_which_it_begins() {
        let night = |time| at("sat, Sunday 22:00-02:00 10%", "UTC", time);
        assert_eq!(night("2027-01-04T01:00:00Z"), (vec![Count::Percent(10)], "2027-01-04T02:00:00Z".into()));
        assert_eq!(night("2027-01-02T01:00:00Z"), (vec![], "2027-01-02T22:00:00Z".into()));
    }

    #[test]
    fn days_may_wrap_or_be_left_out() {
        let open = |time| at("Fri-Mon 0:00-24:00 1\r\n9:30-10:00 2;", "UTC", time).0;
        assert_eq!(open("2027-01-04T09:45:00Z"), [Count::Pods(1), Count::Pods(2)]);
        assert_eq!(open("2027-01-05T09:45:00Z"), [Count::Pods(2)]);
    }

    #[test]
    fn a_slip_is_named() {
        for (text, cause) in [
            ("Mon 08:00-18:00", "days, hours and size"),
            ("Mo 08:00-18:00 4", "\"Mo\" is not a day"),
            ("Mon 8-18 4", "\"8\" is not a time"),
            ("Mon 08:00-25:00 4", "\"25:00\" is not a time"),
            ("Mon 08:00-18:00 -4", "\"-4\" is not a size"),
        ] {
            assert!(Schedule::parse(text, UTC).unwrap_err().contains(cause), "{text}");
        }
    }

    #[test]
    fn any_window_is_open_for_the_minutes_of_the_week_that_it_names() {
        const DAY: i64 = 24 * 60;
        let monday = "2027-01-04T00:00:00Z".parse::<Time>().unwrap().unix_seconds();
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for _ in 0..1000 {
            let (first, more_days) = (rng.random_range(0..7), rng.random_range(0..7));
            let (opens, length) = (rng.random_range(0..DAY), rng.random_range(1..=DAY));
            let [from, to] = [first, first + more_days].map(|day| &DAYS[day as usize % 7][..rng.random_range(3..=6)]);
            let [start, end] = [opens, opens + length].map(|minute| format!("{}:{:02}", minute / 60 % 24, minute % 60));
            let text = format!("{}-{to} {start}-{end} 1", from.to_uppercase());

            let now = rng.random_range(0..7 * DAY);
            let is_open = (first..=first + more_days).any(|day| (now - day * DAY - opens).rem_euclid(7 * DAY) < length);
            let (open, _) = Schedule::parse(&text, UTC).unwrap().at(Time::from_unix_seconds(monday + now * 60));
            assert_eq!(open.len(), usize::from(is_open), "{text} at minute {now}");
        }
    }
}
