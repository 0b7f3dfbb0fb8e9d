//! What a failed delivery says about when to try again, and with which event.

use portbot_model::Millis;
use reqwest::StatusCode;

const LONGEST_DELAY_MS: Millis = 600_000;
/// After this many refusals of an event, or this many other failed answers, a later event is offered in its place.
const REFUSALS_BEFORE_NEXT: i64 = 2;
const ERRORS_BEFORE_NEXT: i64 = 6;
const MOST_LATER_EVENTS: i64 = 8;

pub enum Failure {
    Answer { status: StatusCode, retry_after_ms: Millis },
    Other(anyhow::Error),
}

impl Failure {
    /// Whether the answer finds fault with the event itself, so that sending it again is of no use.
    pub fn is_final(&self) -> bool {
        matches!(self, Self::Answer { status, .. } if matches!(status.as_u16(), 400 | 413 | 415 | 422))
    }

    /// A 403 or a 500 may be for one event or for all. Only later events can tell which.
    pub fn later_events_to_try(&self, failures: i64) -> usize {
        let Self::Answer { status, retry_after_ms: 0 } = self else { return 0 };
        let enough = match status.as_u16() {
            408 | 429 => return 0,
            400..500 => REFUSALS_BEFORE_NEXT,
            500 => ERRORS_BEFORE_NEXT,
            _ => return 0,
        };
        (failures + 1 - enough).clamp(0, MOST_LATER_EVENTS) as usize
    }

    pub fn delay_ms(&self, failures: i64) -> Millis {
        let asked = if let Self::Answer { retry_after_ms, .. } = self { *retry_after_ms } else { 0 };
        (1000 << failures.min(20)).min(LONGEST_DELAY_MS).max(asked)
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Answer { status, .. } => write!(f, "it answered {status}"),
            Self::Other(error) => write!(f, "{error:#}"),
        }
    }
}
