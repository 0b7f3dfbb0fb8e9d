//! Values that are written with a unit: lengths of time, and sizes.

use std::time::Duration;

use bytesize::{ByteSize, MIB};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A length of time, written `"90s"` or `"1h 30m"`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, utoipa::ToSchema)]
#[schema(value_type = String, example = "90s")]
pub struct Interval(pub Duration);

impl Interval {
    /// Far beyond any sensible setting, and far below where clock arithmetic overflows.
    const LONGEST: Duration = Duration::from_secs(366 * 24 * 3600);

    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }

    pub fn millis(self) -> crate::Millis {
        self.0.as_millis() as crate::Millis
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self(Duration::from_millis(self.0.mul_f64(factor).min(Self::LONGEST).as_millis() as u64))
    }
}

impl std::fmt::Display for Interval {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

impl std::str::FromStr for Interval {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match humantime::parse_duration(&text.trim().to_lowercase()) {
            Ok(duration) if !duration.is_zero() && duration <= Self::LONGEST => Ok(Self(duration)),
            Ok(_) => Err(format!("`{text}` is out of range; give a time above zero and of at most a year")),
            Err(_) => Err(format!("`{text}` is not a length of time; write it with a unit, as in \"90s\" or \"10m\"")),
        }
    }
}

impl Serialize for Interval {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Interval {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let unquoted = |_| serde::de::Error::custom("write a length of time in quotes, as in \"90s\" or \"10m\"");
        String::deserialize(deserializer).map_err(unquoted)?.parse().map_err(serde::de::Error::custom)
    }
}

/// A number of bytes, written `"512 MiB"` or `"8GB"`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Size(pub u64);

impl std::fmt::Display for Size {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        ByteSize(self.0).display().iec().fmt(f)
    }
}

impl std::str::FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim().parse() {
            Ok(ByteSize(bytes)) if (MIB..1 << 60).contains(&bytes) => Ok(Self(bytes)),
            _ => Err("write a size of at least 1 MiB, in quotes and with a unit, as in \"8 GiB\""),
        }
    }
}

impl Serialize for Size {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{} B", self.0))
    }
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).unwrap_or_default().parse().map_err(serde::de::Error::custom)
    }
}
