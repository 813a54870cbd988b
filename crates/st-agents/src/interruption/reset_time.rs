//! Finds the end of a limit in a CLI's sentence about it.

use std::time::{Duration, SystemTime};

use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ZonedDateTime};

/// No limit lasts longer, so a later time is a misreading.
const LONGEST: Duration = Duration::from_secs(32 * 24 * 60 * 60);

/// The most words that a time takes up.
const MOST_WORDS: usize = 8;

pub(super) fn find(message: &str, now: &ZonedDateTime) -> Option<SystemTime> {
    type Read = fn(&str, &ZonedDateTime) -> Option<Timestamp>;
    let forms: [(&str, Read); 10] = [
        ("\"resets_at\":", moment),
        ("limit reached|", moment),
        ("again at ", moment),
        ("resets at ", moment),
        ("resets ", moment),
        ("until ", moment),
        ("again in ", after),
        ("retry in ", after),
        ("resets in ", after),
        ("retry after ", after),
    ];
    // ASCII only, so that an offset holds in both texts. A zone's name needs its capitals.
    let lower = message.to_ascii_lowercase();
    let found = forms
        .iter()
        .find_map(|(mark, read)| read(&message[lower.find(mark)? + mark.len()..], now))?;
    found
        .try_into()
        .ok()
        .filter(|_| found < now.timestamp() + LONGEST)
}

/// The beginnings of `text` that end with a word, longest first, since nothing marks where a time ends.
fn beginnings(text: &str) -> impl Iterator<Item = String> {
    let words = text
        .split([' ', ',', '}', '"'])
        .filter(|word| !word.is_empty());
    let words = Vec::from_iter(words.take(MOST_WORDS).map(|word| {
        let word = word.trim_matches(['.', '~', ')', ';']);
        let day = ["st", "nd", "rd", "th"]
            .iter()
            .find_map(|end| word.strip_suffix(end));
        day.filter(|day| day.parse::<u8>().is_ok()).unwrap_or(word)
    }));
    (1..=words.len())
        .rev()
        .map(move |count| words[..count].join(" "))
}

fn after(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let wait = beginnings(text).find_map(|it| humantime::parse_duration(&it).ok())?;
    now.timestamp().checked_add(wait).ok()
}

fn moment(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let named = text
        .split(['(', ')'])
        .nth(1)
        .and_then(|name| TimeZone::get(name).ok());
    let now = now.with_time_zone(named.unwrap_or_else(|| now.time_zone().clone()));
    beginnings(text).find_map(|text| {
        let seconds = text.parse().ok().filter(|&it: &i64| it > 1_000_000_000);
        let exact = seconds.and_then(|it| Timestamp::from_second(it).ok());
        exact
            .or_else(|| text.parse().ok())
            .or_else(|| on_the_clock(&text, &now))
    })
}

fn on_the_clock(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let in_zone = |time: DateTime| {
        Some(
            time.to_zoned_datetime(now.time_zone().clone())
                .ok()?
                .timestamp(),
        )
    };
    let this_year = format!("{} {text}", now.year());
    ["%I:%M %p", "%I:%M%p", "%I%p"].iter().find_map(|clock| {
        let dated = DateTime::strptime(format!("%b %d %Y {clock}"), text)
            .or_else(|_| DateTime::strptime(format!("%Y %b %d {clock}"), &this_year));
        if let Ok(dated) = dated {
            return in_zone(dated);
        }
        let time = Time::strptime(clock, text).ok()?;
        // Seconds are left out, so a time that has just gone by still means today.
        let today = in_zone(now.date().to_datetime(time))?;
        if today > now.timestamp() - SignedDuration::from_mins(10) {
            Some(today)
        } else {
            in_zone(now.date().tomorrow().ok()?.to_datetime(time))
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_say_when_is_read() {
        let now: ZonedDateTime = "2026-03-02T22:00:30+01:00[+01:00]".parse().unwrap();
        for (message, wanted) in [
            ("or try again at 11:51 PM.", Some("2026-03-02T22:51:00Z")),
            ("Try again at 10:00 PM.", Some("2026-03-02T21:00:00Z")),
            (
                "try again at Mar 3rd, 2026 3:04 AM.",
                Some("2026-03-03T02:04:00Z"),
            ),
            ("limit · resets 3am (UTC)", Some("2026-03-03T03:00:00Z")),
            (
                "limit · resets Mar 5, 9:30am (UTC)",
                Some("2026-03-05T09:30:00Z"),
            ),
            (
                "try again in 2 days 3 hours 4 minutes.",
                Some("2026-03-05T00:04:30Z"),
            ),
            ("Try again in ~45 min.", Some("2026-03-02T21:45:30Z")),
            (
                "Please try again in 1.5s. Visit the site",
                Some("2026-03-02T21:00:31.5Z"),
            ),
            (
                r#"429: {"resets_at":1772499600,"plan":"plus"}"#,
                Some("2026-03-03T01:00:00Z"),
            ),
            (
                "limited until 2026-03-02T23:00:00Z",
                Some("2026-03-02T23:00:00Z"),
            ),
            ("try again in 900 days", None),
            ("try again in a moment", None),
            ("İ try again at", None),
        ] {
            let wanted = wanted.map(|it| it.parse::<Timestamp>().unwrap().try_into().unwrap());
            assert_eq!(find(message, &now), wanted, "{message}");
        }
    }
}
