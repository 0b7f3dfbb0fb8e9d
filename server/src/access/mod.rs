//! Who is calling, and what they may do. A handler names the role that it needs by its first argument.

mod guard;
mod rate;
pub mod tokens;

use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroU32;

use axum::extract::{ConnectInfo, FromRequestParts};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, StatusCode, header};
use portbot_model::api::Role;
use portbot_model::text::{one_line, truncate};

pub use guard::guard;
pub use rate::RateLimit;

use crate::{App, Error, Result};

/// Holds the token of a browser that has signed in.
pub const COOKIE: &str = "portbot_token";
/// A request with one of these reached loopback through a proxy, and so may be anybody's.
const PROXY_HEADERS: [&str; 6] =
    ["forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip"];

#[derive(Clone, Default)]
pub struct Access {
    /// Reading needs a token even on plain loopback.
    pub private: bool,
    /// Reading needs no token, wherever the request comes from.
    pub public: bool,
    pub proxy: Option<TrustedProxy>,
    /// Host names that a server on loopback answers to beside its own, as behind a proxy.
    pub hosts: Vec<String>,
    /// Requests a second, for each caller.
    pub rate_limit: Option<NonZeroU32>,
    /// Proxies whose `X-Forwarded-For` says whose rate a request counts against.
    pub forwarders: Vec<IpAddr>,
    /// Secrets that the operator has made, for servers and workers that start with nobody at hand.
    pub admin_token: Option<String>,
    pub worker_token: Option<String>,
}

impl Access {
    /// Whether a request that no proxy has handled may read without a token.
    pub fn lets_anyone_read(&self, listen: SocketAddr) -> bool {
        let is_plain_loopback = listen.ip().is_loopback() && self.hosts.is_empty() && self.proxy.is_none();
        self.public || (is_plain_loopback && !self.private)
    }
}

/// A reverse proxy that signs people in and names them in a header.
#[derive(Debug, Clone)]
pub struct TrustedProxy {
    pub header: HeaderName,
    /// The header counts only on connections from these addresses.
    pub addresses: Vec<IpAddr>,
    pub roles: Vec<Role>,
}

/// Whoever made the request, known or not.
#[derive(Debug, Clone, Default)]
pub struct Caller {
    /// Empty if they have not said who they are.
    pub name: String,
    pub roles: Vec<Role>,
    pub token: Option<i64>,
}

impl Caller {
    pub fn is_known(&self) -> bool {
        !self.name.is_empty()
    }

    pub fn may(&self, needed: Role) -> bool {
        self.roles.iter().any(|role| role.allows(needed))
    }

    /// For the little that an uploading CI or an autoscaler reads with a worker's token.
    pub fn require_reader_or_worker(&self) -> Result<()> {
        if self.may(Role::Worker) { Ok(()) } else { self.require(Role::Read) }
    }

    pub fn require(&self, needed: Role) -> Result<()> {
        match (self.may(needed), self.is_known()) {
            (true, _) => Ok(()),
            (false, true) => Err(Error::forbidden(format!(
                "`{}` lacks the {needed} role; an admin can give it with `portbot token create NAME --role {needed}`",
                self.name
            ))),
            (false, false) => {
                Err(unauthorized(format!("this needs a token with the {needed} role; sign in, or run `portbot login`")))
            }
        }
    }
}

fn unauthorized(message: impl ToString) -> Error {
    Error::new(StatusCode::UNAUTHORIZED, "unauthorized", message)
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, secret) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| secret.trim())
}

fn cookie(headers: &HeaderMap) -> Option<&str> {
    let mut pairs =
        headers.get_all(header::COOKIE).iter().flat_map(|line| line.to_str().unwrap_or_default().split(';'));
    pairs.find_map(|pair| pair.trim().strip_prefix(COOKIE)?.strip_prefix('='))
}

fn peer(parts: &Parts) -> Option<IpAddr> {
    parts.extensions.get().map(|ConnectInfo::<SocketAddr>(peer)| peer.ip().to_canonical())
}

/// A proxy adds the address that it saw to the end. Whatever comes before that is only the client's word.
fn client_address(parts: &Parts, access: &Access) -> Option<IpAddr> {
    let (peer, line) = (peer(parts)?, parts.headers.get_all("x-forwarded-for").iter().next_back());
    let forwarded = line.and_then(|line| line.to_str().ok()?.rsplit(',').next()?.trim().parse().ok());
    Some(forwarded.filter(|_| access.forwarders.contains(&peer)).unwrap_or(peer))
}

fn named_by_proxy(parts: &Parts, proxy: &TrustedProxy) -> Option<Caller> {
    let name = String::from_utf8_lossy(parts.headers.get(&proxy.header)?.as_bytes());
    let is_trusted = proxy.addresses.contains(&peer(parts)?) && !name.trim().is_empty();
    is_trusted.then(|| Caller { name: one_line(&truncate(name.trim(), 100)), roles: proxy.roles.clone(), token: None })
}

async fn identify(parts: &Parts, app: &App) -> Result<Caller> {
    let access = &app.settings.access;
    let known = match (bearer(&parts.headers), cookie(&parts.headers)) {
        (Some(secret), _) => {
            let unknown = || unauthorized("the token is unknown or revoked; get another, and run `portbot login`");
            Some(tokens::owner(&app.store, secret).await?.ok_or_else(unknown)?)
        }
        // A stale cookie only signs the browser out.
        (None, Some(secret)) => tokens::owner(&app.store, secret).await?,
        (None, None) => None,
    };
    let mut caller = known.or_else(|| named_by_proxy(parts, access.proxy.as_ref()?)).unwrap_or_default();
    let is_proxied = PROXY_HEADERS.iter().any(|name| parts.headers.contains_key(*name));
    let is_open = access.lets_anyone_read(app.settings.listen) && (access.public || !is_proxied);
    if is_open && !caller.may(Role::Read) {
        caller.roles.push(Role::Read);
    }
    Ok(caller)
}

/// Counts the request against the caller's rate, unless it is a worker's: a whole fleet may share one token.
async fn admit(parts: &Parts, app: &App, needed: Option<Role>) -> Result<Caller> {
    let caller = identify(parts, app).await;
    let known = caller.as_ref().ok().filter(|caller| caller.is_known());
    if needed != Some(Role::Worker) || !known.is_some_and(|caller| caller.may(Role::Worker)) {
        app.rate_limit.count(known.map(|caller| caller.name.as_str()), client_address(parts, &app.settings.access))?;
    }
    caller
}

impl FromRequestParts<App> for Caller {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        admit(parts, app, None).await
    }
}

macro_rules! callers_with_a_role {
    ($($name:ident needs $role:ident),+) => {$(
        pub struct $name(pub Caller);

        impl FromRequestParts<App> for $name {
            type Rejection = Error;

            async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
                let caller = admit(parts, app, Some(Role::$role)).await?;
                caller.require(Role::$role)?;
                Ok(Self(caller))
            }
        }
    )+};
}

callers_with_a_role!(Reader needs Read, Triager needs Triage, Trier needs Try, Worker needs Worker, Admin needs Admin);
