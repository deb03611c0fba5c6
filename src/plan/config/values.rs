//! The kinds of value that keys take, each with the spellings it accepts.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use bytesize::ByteSize;
use jiff::{Timestamp, ZonedDateTime, civil};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use toml::Value;

pub type Text = Spanned<String>;
pub type List = Spanned<Strings>;

#[derive(Deserialize)]
#[serde(transparent)]
pub struct Spanned<T>(pub toml::Spanned<T>);

/// A single string is accepted wherever a list is.
pub enum Strings {
    One(String),
    Many(Vec<Text>),
}

impl<'de> Deserialize<'de> for Strings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct OneOrMany;
        impl<'de> Visitor<'de> for OneOrMany {
            type Value = Strings;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string or a list of strings")
            }

            fn visit_str<E>(self, text: &str) -> Result<Strings, E> {
                Ok(Strings::One(text.to_owned()))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Strings, A::Error> {
                let items = std::iter::from_fn(|| items.next_element().transpose());
                items.collect::<Result<_, _>>().map(Strings::Many)
            }
        }
        deserializer.deserialize_any(OneOrMany)
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub struct Count(pub u64);

impl Count {
    /// Far more than anything that is counted in memory, and safe to add to.
    pub fn small(self) -> u32 {
        self.0.min(1_000_000) as u32
    }
}

impl TryFrom<Value> for Count {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let number = value
            .as_integer()
            .or_else(|| value.as_str()?.trim().parse().ok());
        number
            .filter(|&n| n > 0)
            .map(|n| Self(n.unsigned_abs()))
            .ok_or("expected a whole number, 1 or more")
    }
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "Value")]
pub struct Ports(pub Vec<u16>);

impl TryFrom<Value> for Ports {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let values = match value {
            Value::Array(values) => values,
            one => vec![one],
        };
        let port = |value| u16::try_from(Count::try_from(value).ok()?.0).ok();
        let ports: Option<_> = values.into_iter().map(port).collect();
        ports
            .map(Self)
            .ok_or("expected port numbers from 1 to 65535, such as [5432]")
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub struct Dollars(pub f64);

impl TryFrom<Value> for Dollars {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let number = value
            .as_float()
            .or_else(|| value.as_integer().map(|whole| whole as f64));
        let number = number.or_else(|| value.as_str()?.trim().parse().ok());
        number
            .filter(|n| n.is_finite() && *n > 0.0)
            .map(Self)
            .ok_or("expected a number above 0, such as 50")
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub struct Size(pub u64);

impl TryFrom<Value> for Size {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let bytes = match value {
            Value::Integer(bytes) => bytes.try_into().ok(),
            Value::String(text) => text
                .trim()
                .parse::<ByteSize>()
                .ok()
                .map(|size| size.as_u64()),
            _ => None,
        };
        bytes.map(Self).ok_or("expected a size, such as \"2 GB\"")
    }
}

/// A length of time.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub struct Length(pub Duration);

impl TryFrom<Value> for Length {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        const YEAR: Duration = Duration::from_hours(365 * 24);
        // In lower case, or "30M" would be thirty months.
        let text = value.as_str().unwrap_or_default().trim().to_lowercase();
        let length = humantime::parse_duration(&text)
            .ok()
            .or_else(|| text.parse::<jiff::SignedDuration>().ok()?.try_into().ok());
        let length = length.filter(|length| !length.is_zero() && *length <= YEAR);
        length
            .map(Self)
            .ok_or("expected a duration with its unit, such as \"90s\", \"30m\" or \"1h 30m\", up to a year")
    }
}

/// When a run stops starting workers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Value")]
pub enum Until {
    /// The next time that the local clock shows this.
    Clock(civil::Time),
    After(Duration),
}

impl Until {
    pub fn deadline(&self, now: &ZonedDateTime) -> Timestamp {
        let deadline = match *self {
            Self::After(length) => now.checked_add(length),
            Self::Clock(time) if time > now.time() => now.with().time(time).build(),
            Self::Clock(time) => now.tomorrow().and_then(|day| day.with().time(time).build()),
        };
        deadline.map_or(Timestamp::MAX, |deadline| deadline.timestamp())
    }
}

impl TryFrom<Value> for Until {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let text = match &value {
            Value::Datetime(time) => time.to_string(),
            other => other.as_str().unwrap_or_default().replace(' ', ""),
        };
        let formats = ["%H:%M", "%H:%M:%S", "%I%p", "%I:%M%p"];
        match formats
            .iter()
            .find_map(|format| civil::Time::strptime(format, &text).ok())
        {
            Some(time) => Ok(Self::Clock(time)),
            None => Length::try_from(value)
                .map(|length| Self::After(length.0))
                .map_err(
                    |_| "expected a time of day, such as \"07:00\", or a duration, such as \"8h\"",
                ),
        }
    }
}

macro_rules! schema {
    ($name:ident $(<$inner:ident>)?, |$generator:pat_param| $schema:expr) => {
        impl$(<$inner: JsonSchema>)? JsonSchema for $name$(<$inner>)? {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn inline_schema() -> bool {
                true
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                $schema
            }
        }
    };
}

schema!(Spanned<T>, |generator| generator.subschema_for::<T>());
schema!(
    Strings,
    |_| json_schema!({ "type": ["string", "array"], "items": { "type": "string" } })
);
schema!(Ports, |_| json_schema!({
    "type": ["integer", "array"],
    "items": { "type": "integer", "minimum": 1, "maximum": 65535 }
}));
schema!(Count, |_| json_schema!({ "type": "integer", "minimum": 1 }));
schema!(
    Dollars,
    |_| json_schema!({ "type": "number", "exclusiveMinimum": 0 })
);
schema!(Size, |_| json_schema!({ "type": ["string", "integer"] }));
schema!(Length, |_| json_schema!({ "type": "string" }));
schema!(Until, |_| json_schema!({ "type": "string" }));
