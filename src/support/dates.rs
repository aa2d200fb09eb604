//! Dates as people and spreadsheets spell them. Only the day is kept, in UTC where a zone is given.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};

use crate::support::text::{head, pattern};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum DayOrder {
    DayFirst,
    MonthFirst,
}

/// The two leading numbers, the year and the separator of a date such as `03/04/2021`.
fn year_last(text: &str) -> Option<(i8, i8, i16, String)> {
    let found = pattern!(r"^([0-9]{1,2})([/.-]) ?([0-9]{1,2})[/.-] ?([0-9]{4}|[0-9]{2})\b")
        .captures(text.trim())?;
    let year = full_year(found[4].parse().ok()?);
    Some((
        found[1].parse().ok()?,
        found[3].parse().ok()?,
        year,
        found[2].to_string(),
    ))
}

fn full_year(year: i16) -> i16 {
    match year {
        0..70 => 2000 + year,
        70..100 => 1900 + year,
        _ => year,
    }
}

/// The order that a column's unambiguous dates agree on.
pub fn order_of<'a>(column: impl Iterator<Item = &'a str>) -> Option<DayOrder> {
    let mut orders = column
        .filter_map(year_last)
        .filter_map(|(first, second, ..)| order_shown(first, second));
    let order = orders.next()?;
    orders.all(|other| other == order).then_some(order)
}

fn order_shown(first: i8, second: i8) -> Option<DayOrder> {
    (first > 12)
        .then_some(DayOrder::DayFirst)
        .or((second > 12).then_some(DayOrder::MonthFirst))
}

pub fn parse(text: &str, column_order: Option<DayOrder>) -> Result<Date, String> {
    let text = text.trim();
    let date = if let Some((first, second, year, separator)) = year_last(text) {
        // Nobody writes the month first with dots.
        let implied = (separator == "." || first == second).then_some(DayOrder::DayFirst);
        match order_shown(first, second).or(column_order).or(implied) {
            Some(DayOrder::DayFirst) => Date::new(year, second, first).ok(),
            Some(DayOrder::MonthFirst) => Date::new(year, first, second).ok(),
            None => {
                return Err(format!(
                    "the date `{text}` could be day or month first; write it as YYYY-MM-DD"
                ));
            }
        }
    } else {
        with_zone(text)
            .or_else(|| year_first(text))
            .or_else(|| month_named(text))
            .or_else(|| counted(text))
    };
    date.ok_or_else(|| format!("`{}` is not a date; write it as YYYY-MM-DD", head(text, 40)))
}

fn utc_day(moment: Timestamp) -> Date {
    moment.to_zoned_datetime(TimeZone::UTC).date()
}

fn with_zone(text: &str) -> Option<Date> {
    let moment = text
        .replace(" +", "+")
        .replace(" -", "-")
        .parse::<Timestamp>()
        .ok();
    moment
        .or_else(|| Some(jiff::fmt::rfc2822::parse(text).ok()?.timestamp()))
        .map(utc_day)
}

fn year_first(text: &str) -> Option<Date> {
    let separated =
        pattern!(r"^([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})(?:$|[T ,])").captures(text);
    let found =
        separated.or_else(|| pattern!(r"^([0-9]{4})([0-9]{2})([0-9]{2})(?:$|T)").captures(text))?;
    Date::new(
        found[1].parse().ok()?,
        found[2].parse().ok()?,
        found[3].parse().ok()?,
    )
    .ok()
}

fn month_named(text: &str) -> Option<Date> {
    const MONTHS: [&str; 12] = [
        "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
    ];
    let lower = text.to_lowercase();
    let undated = pattern!(r"[0-9]+:[0-9:.]+|\s[+-][0-9:]{4,5}$").replace_all(&lower, "");
    let month = pattern!("[a-z]+").find_iter(&undated).find_map(|word| {
        MONTHS
            .iter()
            .position(|month| word.as_str().starts_with(month))
    })?;
    let numbers: Vec<i16> = pattern!("[0-9]+")
        .find_iter(&undated)
        .filter_map(|n| n.as_str().parse().ok())
        .collect();
    let (day, year) = match numbers[..] {
        [year, day] if year > 31 => (day, year),
        [day, year] => (day, year),
        _ => return None,
    };
    Date::new(full_year(year), month as i8 + 1, day.try_into().ok()?).ok()
}

/// A spreadsheet's day number, or Unix time in seconds or a finer unit.
fn counted(text: &str) -> Option<Date> {
    let number: f64 = text.parse().ok()?;
    if (20_000.0..80_000.0).contains(&number) {
        return jiff::civil::date(1899, 12, 30)
            .checked_add(Span::new().days(number as i64))
            .ok();
    }
    let seconds = [1.0, 1e3, 1e6, 1e9]
        .iter()
        .map(|unit| number / unit)
        .find(|s| (1e8..1e10).contains(s))?;
    Timestamp::from_second(seconds as i64).ok().map(utc_day)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_the_same_day() {
        for spelling in [
            "2018-04-16",
            "2018-04-16 13:59:32",
            "2018-04-16T13:59:32Z",
            "2018-04-17 01:00:00 +09:00",
            "2018/4/16",
            "20180416",
            "16.04.2018",
            "16/04/2018 13:59",
            "4/16/18",
            "April 16th, 2018",
            "16-Apr-18",
            "Mon, 16 Apr 2018 13:59:32 +0000",
            "Mon Apr 16 13:59:32 2018 +0000",
            "43206",
            "1523887172",
            "1523887172000",
        ] {
            assert_eq!(
                parse(spelling, None),
                Ok(jiff::civil::date(2018, 4, 16)),
                "{spelling}"
            );
        }
    }

    #[test]
    fn an_ambiguous_date_needs_its_column() {
        assert!(
            parse("03/04/2021", None)
                .unwrap_err()
                .contains("day or month first")
        );
        let order = order_of(["03/04/2021", "25/04/2021"].into_iter());
        assert_eq!(
            parse("03/04/2021", order),
            Ok(jiff::civil::date(2021, 4, 3))
        );
        assert_eq!(order_of(["04/25/2021", "25/04/2021"].into_iter()), None);
    }
}
