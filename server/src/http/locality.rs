//! Tells a request made on this machine from one that a proxy has passed on to loopback, which may be anybody's.

use std::net::IpAddr;

use axum::http::request::Parts;
use axum::http::{HeaderMap, Uri, Version, header};

/// Beside `X-Forwarded-*`.
const PROXY_HEADERS: [&str; 5] = ["forwarded", "via", "x-real-ip", "cdn-loop", "x-envoy-external-address"];

/// `host` is as in a URL, with an IPv6 address in brackets.
pub fn is_loopback_name(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}

pub fn is_proxied(Parts { version, headers, .. }: &Parts) -> bool {
    let is_from_proxy = |name: &str| name.starts_with("x-forwarded-") || PROXY_HEADERS.contains(&name);
    headers.keys().any(|name| is_from_proxy(name.as_str()))
        // nginx's default, which no browser or HTTP library shares.
        || *version < Version::HTTP_11
        || begins_as_nginx_does(headers)
        // What the usual recipe for WebSockets adds to every request. Portbot has none, so no client asks for it.
        || headers.get(header::CONNECTION).is_some_and(|value| value.as_bytes().eq_ignore_ascii_case(b"upgrade"))
        || is_from_page_under_another_name(headers)
}

/// Told to speak HTTP/1.1, nginx puts these two before its client's headers. Python's urllib also sends
/// `Connection: close`, but last.
fn begins_as_nginx_does(headers: &HeaderMap) -> bool {
    headers.keys().take(2).eq([&header::HOST, &header::CONNECTION]) && headers[header::CONNECTION] == "close"
}

/// A browser that follows another site's link to loopback names that site too, but marks the request as cross-site.
fn is_from_page_under_another_name(headers: &HeaderMap) -> bool {
    let pages = [header::ORIGIN, header::REFERER].into_iter().filter_map(|name| headers.get(name));
    let mut pages = pages.filter_map(|page| Uri::try_from(page.as_bytes()).ok());
    pages.any(|page| page.scheme().is_some() && page.host().is_some_and(|host| !is_loopback_name(host)))
        && headers.get("sec-fetch-site").is_none_or(|site| site != "cross-site")
}
