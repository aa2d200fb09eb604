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

/// A date such as `03/04/2021`, whose day may be either of its leading numbers.
struct YearLast {
    first: i8,
    second: i8,
    year: i16,
    is_dotted: bool,
}

impl YearLast {
    fn parse(text: &str) -> Option<YearLast> {
        let date = pattern!(r"^([0-9]{1,2})([/.-]) ?([0-9]{1,2})[/.-] ?([0-9]{4}|[0-9]{2})\b");
        let groups = date.captures(text.trim())?;
        Some(YearLast {
            first: groups[1].parse().ok()?,
            second: groups[3].parse().ok()?,
            year: full_year(groups[4].parse().ok()?),
            is_dotted: &groups[2] == ".",
        })
    }

    /// The order, if one of the numbers is too large for a month.
    fn certain_order(&self) -> Option<DayOrder> {
        if self.first > 12 {
            Some(DayOrder::DayFirst)
        } else if self.second > 12 {
            Some(DayOrder::MonthFirst)
        } else {
            None
        }
    }

    fn order(&self, column_order: Option<DayOrder>) -> Option<DayOrder> {
        if let Some(order) = self.certain_order().or(column_order) {
            return Some(order);
        }
        // Nobody writes the month first with dots.
        if self.is_dotted || self.first == self.second {
            return Some(DayOrder::DayFirst);
        }
        None
    }

    fn date(&self, order: DayOrder) -> Option<Date> {
        match order {
            DayOrder::DayFirst => Date::new(self.year, self.second, self.first).ok(),
            DayOrder::MonthFirst => Date::new(self.year, self.first, self.second).ok(),
        }
    }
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
        .filter_map(YearLast::parse)
        .filter_map(|date| date.certain_order());
    let order = orders.next()?;
    orders.all(|other| other == order).then_some(order)
}

pub fn parse(text: &str, column_order: Option<DayOrder>) -> Result<Date, String> {
    let text = text.trim();
    let date = if let Some(year_last) = YearLast::parse(text) {
        let Some(order) = year_last.order(column_order) else {
            return Err(format!(
                "the date `{text}` could be day or month first; write it as YYYY-MM-DD"
            ));
        };
        year_last.date(order)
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
    let offset_joined = text.replace(" +", "+").replace(" -", "-");
    if let Ok(moment) = offset_joined.parse::<Timestamp>() {
        return Some(utc_day(moment));
    }
    let zoned = jiff::fmt::rfc2822::parse(text).ok()?;
    Some(utc_day(zoned.timestamp()))
}

fn year_first(text: &str) -> Option<Date> {
    let separated = pattern!(r"^([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})(?:$|[T ,])");
    let compact = || pattern!(r"^([0-9]{4})([0-9]{2})([0-9]{2})(?:$|T)").captures(text);
    let groups = separated.captures(text).or_else(compact)?;
    let year = groups[1].parse().ok()?;
    let month = groups[2].parse().ok()?;
    let day = groups[3].parse().ok()?;
    Date::new(year, month, day).ok()
}

fn month_named(text: &str) -> Option<Date> {
    const MONTHS: [&str; 12] = [
        "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
    ];
    let lower = text.to_lowercase();
    let without_time = pattern!(r"[0-9]+:[0-9:.]+|\s[+-][0-9:]{4,5}$").replace_all(&lower, "");
    let month_index = pattern!("[a-z]+")
        .find_iter(&without_time)
        .find_map(|word| {
            MONTHS
                .iter()
                .position(|month| word.as_str().starts_with(month))
        })?;
    let numbers: Vec<i16> = pattern!("[0-9]+")
        .find_iter(&without_time)
        .filter_map(|digits| digits.as_str().parse().ok())
        .collect();
    let (day, year) = match numbers[..] {
        [year, day] if year > 31 => (day, year),
        [day, year] => (day, year),
        _ => return None,
    };
    let month = month_index as i8 + 1;
    Date::new(full_year(year), month, day.try_into().ok()?).ok()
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
        .find(|seconds| (1e8..1e10).contains(seconds))?;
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
