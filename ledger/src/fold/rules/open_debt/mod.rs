//! The rules that open a debt, one file for each kind of evidence.

mod evidence;
mod fit;
mod judge;
mod new_file;
mod new_symbols;
mod owed_files;
mod peer_port;
mod sibling_change;
mod standing_rule;

pub(super) use peer_port::PeerPort;
