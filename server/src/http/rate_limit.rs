//! Keeps one caller from taking the server away from the others.

use std::net::IpAddr;
use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU32, Ordering};

use governor::{DefaultKeyedRateLimiter, Quota};

use crate::base::{Error, ErrorKind, Result};

/// A caller may use this many seconds' worth at once.
const BURST_SECONDS: NonZeroU32 = NonZeroU32::new(10).expect("not zero");
/// Callers who have gone are forgotten once in this many requests.
const TIDY_EVERY: u32 = 4096;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Name(String),
    Address(Option<IpAddr>),
}

pub struct RateLimit {
    limit: Option<(NonZeroU32, DefaultKeyedRateLimiter<Key>)>,
    requests: AtomicU32,
}

impl RateLimit {
    pub fn new(per_second: Option<NonZeroU32>) -> Self {
        let quota = |rate: NonZeroU32| Quota::per_second(rate).allow_burst(rate.saturating_mul(BURST_SECONDS));
        let limit = per_second.map(|rate| (rate, DefaultKeyedRateLimiter::keyed(quota(rate))));
        Self { limit, requests: AtomicU32::new(0) }
    }

    /// Callers with no name are told apart by their address.
    pub fn count(&self, name: Option<&str>, address: Option<IpAddr>) -> Result<()> {
        let Some((rate, limiter)) = &self.limit else { return Ok(()) };
        if self.requests.fetch_add(1, Ordering::Relaxed).is_multiple_of(TIDY_EVERY) {
            limiter.retain_recent();
        }
        let key = name.map_or(Key::Address(address), |name| Key::Name(name.to_owned()));
        limiter.check_key(&key).map_err(|_| {
            let message = format!("that is over the limit of {rate} requests a second; wait, or ask for larger pages");
            Error::new(ErrorKind::TooManyRequests, message)
        })
    }
}
