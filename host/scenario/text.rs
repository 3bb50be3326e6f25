//! Settings that are written as text, the same way on a command line and in a file.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr};
use std::num::{IntErrorKind, ParseIntError};
use std::str::FromStr;
use std::time::Duration;

/// Why a setting was refused, with what to write instead.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidSetting(pub(crate) String);

/// Returns early with an [`InvalidSetting`].
macro_rules! invalid {
    ($($message:tt)*) => {
        return Err($crate::scenario::InvalidSetting(format!($($message)*)))
    };
}
pub(crate) use invalid;

/// Gives a type with `FromStr` and `Display` that same spelling in TOML, JSON and the schema.
macro_rules! written_as_text {
    ($type:ty, $description:literal) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                input.deserialize_any($crate::scenario::text::Parsed::expecting($description))
            }
        }

        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": ["string", "integer"], "description": $description })
            }
        }
    };
}
pub(crate) use written_as_text;

/// Reads a string, or a bare number as the text that it was typed as.
pub(crate) struct Parsed<T> {
    description: &'static str,
    target: std::marker::PhantomData<T>,
}

impl<T> Parsed<T> {
    pub(crate) fn expecting(description: &'static str) -> Self {
        Self { description, target: std::marker::PhantomData }
    }
}

impl<T: FromStr<Err: fmt::Display>> serde::de::Visitor<'_> for Parsed<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.description)
    }

    fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_i64<E: serde::de::Error>(self, number: i64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: serde::de::Error>(self, number: f64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_u64<E: serde::de::Error>(self, number: u64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }
}

/// The choice that `typed` most resembles, whatever its case.
pub(crate) fn nearest<'a>(typed: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let distance = |choice: &str| {
        let choice = choice.to_lowercase();
        // Edits alone cannot rank the choices for a word that is merely too long or too short.
        strsim::normalized_damerau_levenshtein(&typed, &choice) + strsim::jaro_winkler(&typed, &choice)
    };
    choices
        .into_iter()
        .map(|choice| (distance(choice), choice))
        .filter(|(likeness, _)| *likeness >= 1.0)
        .reduce(|best, next| if next.0 > best.0 { next } else { best })
        .map(|(_, choice)| choice)
}

/// Advice for a mistyped word: the nearest choice if there is one, else all of them.
pub(crate) fn suggest(typed: &str, choices: &[&str]) -> String {
    match nearest(typed, choices.iter().copied()) {
        Some(choice) => format!("did you mean `{choice}`?"),
        None => format!("use one of {}", choices.join(", ")),
    }
}

/// Reads a whole number, whose digits may be grouped: `5000`, `1_000_000`.
pub fn count<N: FromStr<Err = ParseIntError>>(text: &str) -> Result<N, InvalidSetting> {
    text.trim().replace('_', "").parse().or_else(|error: ParseIntError| match error.kind() {
        IntErrorKind::PosOverflow => invalid!("`{text}` is too large; use a smaller number"),
        _ => invalid!("`{text}` is not a whole number such as 5000"),
    })
}

/// Reads `IP:PORT`, or a port alone or `localhost:PORT` for 127.0.0.1.
pub fn socket_address(text: &str) -> Result<SocketAddr, InvalidSetting> {
    let port = text.strip_prefix("localhost:").unwrap_or(text).parse::<u16>();
    port.map(|port| (Ipv4Addr::LOCALHOST, port).into()).or_else(|_| text.parse()).or_else(|_| {
        invalid!("`{text}` is not an address; write a port, or IP:PORT such as `127.0.0.1:8080`")
    })
}

/// A length of time, written with its unit: `200ms`, `1.5s`, `1h 30m`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span(pub Duration);

impl Span {
    /// A century. Sums of such spans still fit the 64-bit nanoseconds that guests and records use.
    pub const MAX: Self = Self(Duration::from_secs(100 * 365 * 24 * 60 * 60));
}

impl From<Duration> for Span {
    fn from(duration: Duration) -> Self {
        Self(duration)
    }
}

impl FromStr for Span {
    type Err = InvalidSetting;

    fn from_str(text: &str) -> Result<Self, InvalidSetting> {
        const UNITS: &[&str] =
            &["s", "ms", "us", "ns", "m", "h", "sec", "seconds", "min", "minutes", "hours", "days"];
        let too_long = || InvalidSetting(format!("`{text}` is too long; the most is 100 years"));
        match humantime::parse_duration(text) {
            // `M` is a month to the parser, but people who type it mean minutes.
            Ok(_) if text.contains('M') => {
                invalid!("`{text}` is ambiguous; did you mean `{}`?", text.to_lowercase())
            }
            Ok(duration) if Self(duration) <= Self::MAX => Ok(Self(duration)),
            Ok(_) | Err(humantime::DurationError::NumberOverflow) => Err(too_long()),
            Err(humantime::DurationError::UnknownUnit { unit, .. }) if unit.is_empty() => {
                invalid!("`{text}` needs a unit; did you mean `{text}s` or `{text}ms`?")
            }
            Err(humantime::DurationError::UnknownUnit { start, end, unit, .. }) => {
                let unit = nearest(&unit, UNITS.iter().copied()).unwrap_or("s");
                invalid!(
                    "`{text}` has an unknown unit; did you mean `{}{unit}{}`?",
                    &text[..start],
                    &text[end..]
                )
            }
            Err(_) => invalid!("`{text}` is not a duration; write one such as `200ms`, `1.5s` or `2m`"),
        }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

written_as_text!(Span, "a duration such as \"200ms\" or \"1.5s\"");

/// A number of bytes, written bare or with a unit: `65536`, `64MiB`, `1GB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Size(pub u64);

impl FromStr for Size {
    type Err = InvalidSetting;

    fn from_str(text: &str) -> Result<Self, InvalidSetting> {
        match text.parse::<bytesize::ByteSize>() {
            Ok(size) => Ok(Self(size.as_u64())),
            Err(_) => invalid!("`{text}` is not a size; write one such as `64MiB` or `2GB`"),
        }
    }
}

impl fmt::Display for Size {
    /// Exact, so that it parses back to the same size.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];
        match units.into_iter().find(|(_, bytes)| self.0 != 0 && self.0.is_multiple_of(*bytes)) {
            Some((unit, bytes)) => write!(f, "{}{unit}", self.0 / bytes),
            None => write!(f, "{}B", self.0),
        }
    }
}

written_as_text!(Size, "a size such as \"64MiB\"");

/// Declares an enum whose values are each written as one word.
macro_rules! keywords {
    ($(#[$meta:meta])* pub enum $type:ident { $($(#[$variant_meta:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        pub enum $type {
            $($(#[$variant_meta])* #[serde(rename = $word)] $variant,)*
        }

        impl $type {
            /// How each value is written.
            pub const WORDS: &[&str] = &[$($word),*];
        }

        impl std::str::FromStr for $type {
            type Err = $crate::scenario::InvalidSetting;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                match text {
                    $($word => Ok(Self::$variant),)*
                    _ => $crate::scenario::text::invalid!(
                        "`{text}` is not known; {}",
                        $crate::scenario::text::suggest(text, Self::WORDS)
                    ),
                }
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(match self {
                    $(Self::$variant => $word,)*
                })
            }
        }
    };
}
pub(crate) use keywords;
