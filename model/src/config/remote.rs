//! A target's `remote`: the board that runs its tests.

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use url::{Host, Url};
use utoipa::ToSchema;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Remote {
    /// `ssh://USER@HOST:PORT/FOLDER`, in which only the host is required.
    pub url: String,
    /// Whether tried patches may run there.
    pub tries: bool,
    /// Patterns for files that are not copied there.
    pub exclude: Vec<String>,
}

/// Why a try cannot run on the target of this name.
pub fn no_tries_on(target: &str) -> String {
    format!(
        "{target} runs its tests on a board, which has no sandbox; `remote_tries = true` in the target allows tries"
    )
}

/// The parts of a board's URL. What it leaves out is up to ssh's configuration.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Address {
    pub user: Option<String>,
    pub host: String,
    pub port: Option<u16>,
    /// Absolute, or else relative to the home folder.
    pub folder: String,
}

impl Address {
    pub fn parse(url: &str) -> Result<Self, &'static str> {
        let url = Url::parse(url).ok().filter(|url| url.scheme() == "ssh").ok_or("`remote` is not an ssh:// URL")?;
        if url.password().is_some() {
            return Err("`remote` cannot hold a password; give the worker a key");
        }
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let host = match url.host().ok_or("`remote` names no host")? {
            Host::Ipv6(address) => address.to_string(),
            host => host.to_string(),
        };
        let user = Some(decode(url.username())).filter(|user| !user.is_empty());
        // ssh may put either into a `ProxyCommand`.
        let is_plain = |word: &String| {
            !word.starts_with('-') && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:@".contains(c))
        };
        if !is_plain(&host) || !user.iter().all(is_plain) {
            return Err("the user or the host in `remote` is not a plain name");
        }
        let folder = match decode(url.path()) {
            path if matches!(&*path, "" | "/" | "/~") => ".".to_owned(),
            path => path.strip_prefix("/~/").map_or_else(|| path.clone(), |rest| format!("./{rest}")),
        };
        if url.query().or(url.fragment()).is_some() || folder.contains(char::is_control) {
            return Err("the folder in `remote` has a `?`, a `#` or a control character");
        }
        Ok(Self { user, host, port: url.port(), folder })
    }
}
