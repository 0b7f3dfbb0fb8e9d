//! The rules that open a debt, one file for each kind of evidence.

mod fit;
mod peer_port;
mod sibling_change;
