//! The operator's choices about who may reach the server.

use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroU32;

use axum::http::HeaderName;
use portbot_model::api::Role;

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
    /// Proxies that are trusted to give the client's address in `X-Forwarded-For`.
    pub forwarders: Vec<IpAddr>,
    /// Secrets that the operator has made, so that a fleet can start unattended.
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
