//! Times, tokens and money, as people say them.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::model::Usage;
use crate::model::text::count;

/// "40ms", "3.2s", "41s", "4m 05s", "2h 10m".
pub fn duration(millis: u64) -> String {
    let seconds = millis / 1000;
    match seconds {
        0 => format!("{millis}ms"),
        1..10 => format!("{seconds}.{}s", millis % 1000 / 100),
        10..60 => format!("{seconds}s"),
        60..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        _ => format!("{}h {:02}m", seconds / 3600, seconds % 3600 / 60),
    }
}

/// A time that is redrawn each second.
pub fn stopwatch(millis: u64) -> String {
    if millis < 10_000 {
        format!("{}s", millis / 1000)
    } else {
        duration(millis)
    }
}

/// Zero if the clock was set back in between.
pub fn millis_between(from: Timestamp, to: Timestamp) -> u64 {
    u64::try_from(to.duration_since(from).as_millis()).unwrap_or(0)
}

/// The local time of day.
pub fn clock(at: Timestamp) -> String {
    at.to_zoned_datetime(TimeZone::system())
        .strftime("%H:%M:%S")
        .to_string()
}

/// The local time of day, and the date too unless that is `now`'s.
pub fn moment(at: Timestamp, now: Timestamp) -> String {
    let [at, now] = [at, now].map(|time| time.to_zoned_datetime(TimeZone::system()));
    at.strftime(if at.date() == now.date() {
        "%H:%M:%S"
    } else {
        "%a %-d %b %H:%M"
    })
    .to_string()
}

pub fn dollars(amount: f64) -> String {
    if amount > 0.0 && amount < 0.01 {
        "<$0.01".to_owned()
    } else {
        format!("${amount:.2}")
    }
}

pub fn tokens(number: u64) -> String {
    match number {
        0..1000 => format!("{number} tokens"),
        1000..1_000_000 => format!("{}k tokens", number / 1000),
        _ => format!("{:.1}M tokens", number as f64 / 1e6),
    }
}

/// The cost in a word or three. None if no agent ran that could have cost anything.
pub fn cost(usage: &Usage) -> Option<String> {
    match (usage.cost_complete(), usage.cost_usd > 0.0) {
        (true, false) if usage.tokens() == 0 => None,
        (true, _) => Some(dollars(usage.cost_usd)),
        (false, true) => Some(format!("at least {}", dollars(usage.cost_usd.max(0.01)))),
        (false, false) => Some("unknown".to_owned()),
    }
}

/// The cost, what is missing from it, the tokens and the share of them that a cache served.
pub fn spending(usage: &Usage) -> Option<String> {
    let mut text = cost(usage)?;
    if !usage.cost_complete() {
        text += &format!(
            " ({} reported no cost)",
            count(usage.unpriced_runs as usize, "agent run")
        );
    }
    if usage.tokens() > 0 {
        text += &format!(", {}", tokens(usage.tokens()));
    }
    if let Some(share) = usage.cached_share() {
        text += &format!(", {:.0}% of input cached", share * 100.0);
    }
    Some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_keep_two_places() {
        let said = [40, 3_290, 41_000, 245_000, 7_800_000].map(duration);
        assert_eq!(said, ["40ms", "3.2s", "41s", "4m 05s", "2h 10m"]);
    }

    #[test]
    fn an_unknown_cost_is_never_zero() {
        let priced = Usage {
            cost_usd: 1.5,
            input_tokens: 500,
            cached_tokens: 1500,
            ..Usage::default()
        };
        assert_eq!(cost(&Usage::default()), None);
        assert_eq!(
            spending(&Usage::UNKNOWN).unwrap(),
            "unknown (1 agent run reported no cost)"
        );
        assert_eq!(
            spending(&priced).unwrap(),
            "$1.50, 2k tokens, 75% of input cached"
        );
        assert_eq!(
            cost(&Usage {
                unpriced_runs: 2,
                ..priced
            })
            .unwrap(),
            "at least $1.50"
        );
        assert_eq!(
            cost(&Usage {
                cost_usd: 0.001,
                ..priced
            })
            .unwrap(),
            "<$0.01"
        );
    }
}
