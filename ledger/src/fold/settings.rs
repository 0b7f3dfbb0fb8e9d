//! The parts of the configuration that the fold uses, with their patterns compiled.

use portbot_model::config::Config;
use regex::Regex;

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
        let stub = Regex::new(&config.history.stub).ok();
        Self { layout: PortLayout::new(config), conventions: Conventions::new(config), stub }
    }

    pub fn is_stub(&self, line: &str) -> bool {
        self.stub.as_ref().is_some_and(|stub| stub.is_match(line))
    }
}
