//! A project's tips in the form that the database stores.

use portbot_ledger::Tips;

pub(super) fn spell(Tips { upstream, forks }: &Tips) -> String {
    forks.iter().fold(upstream.to_string(), |text, (port, tip)| format!("{text} {port}={tip}"))
}

/// The reverse of [`spell`].
pub(super) fn parse_tips(text: &str) -> Option<Tips> {
    let mut words = text.split(' ');
    let upstream = words.next()?.parse().ok()?;
    let forks = words
        .filter_map(|word| word.rsplit_once('='))
        .filter_map(|(port, tip)| Some((port.to_owned(), tip.parse().ok()?)));
    Some(Tips { upstream, forks: forks.collect() })
}
