//! What each report format implements.

use super::builder::ReportBuilder;
use super::output::Report;
use super::stream::{Line, Piece};

/// A parser for one format. Line-based formats implement `line`. XML and JSON, whose lines can be of any length,
/// implement `piece`.
pub(super) trait Reader: Send {
    fn line(&mut self, _line: &Line) {}
    fn piece(&mut self, _piece: &Piece) {}
    fn builder(&self) -> &ReportBuilder;
    fn finish(self: Box<Self>, end: u64) -> Report;
}
