//! The parts of the configuration that the fold uses, with their patterns compiled.

use portbot_model::config::Config;
use regex::{Regex, RegexBuilder};

use crate::message::Conventions;
use crate::ports::PortLayout;

#[derive(Debug)]
pub(crate) struct Settings {
    pub layout: PortLayout,
    pub conventions: Conventions,
    stub: Option<Regex>,
}

impl Settings {
    pub fn new(config: &Config) -> Self {
        let stub = RegexBuilder::new(&config.history.stub).multi_line(true).build().ok();
        Self { layout: PortLayout::new(config), conventions: Conventions::new(config), stub }
    }

    /// The offset of each stub in `text`.
    pub fn stubs_in(&self, text: &str) -> impl Iterator<Item = usize> {
        self.stub.iter().flat_map(move |stub| stub.find_iter(text)).map(|found| found.start())
    }

    pub fn is_stub(&self, line: &str) -> bool {
        self.stub.as_ref().is_some_and(|stub| stub.is_match(line))
    }
}
