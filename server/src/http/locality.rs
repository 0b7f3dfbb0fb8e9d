//! Tells a request made on this machine from one that a proxy has passed on to loopback, which may be anybody's.

use std::net::{IpAddr, SocketAddr};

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
        // nginx's default before 1.29.7, which no browser or HTTP library shares.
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

/// Whether a person, or the server's own account, has opened this connection. It blocks while the kernel lists sockets.
///
/// Since 1.29.7, nginx passes a request on just as a local client would send it. But it runs as a service.
pub fn is_opened_by_user(client: SocketAddr, server: SocketAddr) -> bool {
    let own_uid = rustix::process::geteuid().as_raw();
    connection_owner(client, server).is_some_and(|uid| !is_another_service(uid, own_uid))
}

fn connection_owner(client: SocketAddr, server: SocketAddr) -> Option<u32> {
    // An IPv6 socket can connect to an IPv4 address, as Java's do.
    let canonical = |address: SocketAddr| (address.ip().to_canonical(), address.port());
    let ends = [client, server].map(canonical);
    let mut sockets = [procfs::net::tcp, procfs::net::tcp6].into_iter().flat_map(|list| list().unwrap_or_default());
    // A closed socket has no inode, and is listed as root's.
    sockets.find(|it| it.inode != 0 && [it.local_address, it.remote_address].map(canonical) == ends).map(|it| it.uid)
}

/// Services have the system accounts, systemd's dynamic ones, or `nobody`.
fn is_another_service(uid: u32, own_uid: u32) -> bool {
    uid != own_uid && matches!(uid, 1..=999 | 61184..=65519 | 65534)
}

#[cfg(test)]
mod tests {
    use std::net::{Ipv4Addr, TcpListener, TcpStream};

    use super::*;

    #[test]
    fn a_connection_has_an_owner_until_it_is_closed() {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let server = listener.local_addr().unwrap();
        let connection = TcpStream::connect(server).unwrap();
        let (_accepted, client) = listener.accept().unwrap();
        assert_eq!(connection_owner(client, server), Some(rustix::process::geteuid().as_raw()));
        assert!(is_opened_by_user(client, server));
        drop(connection);
        assert!(!is_opened_by_user(client, server));
    }

    #[test]
    fn a_proxys_account_is_a_service_and_a_persons_is_not() {
        let (root, www_data, portbot, person, dynamic, nobody, in_ldap) = (0, 33, 998, 1000, 61200, 65534, 1_500_001);
        for uid in [www_data, dynamic, nobody] {
            assert!(is_another_service(uid, portbot), "{uid}");
        }
        for uid in [root, portbot, person, in_ldap] {
            assert!(!is_another_service(uid, portbot), "{uid}");
        }
    }
}
