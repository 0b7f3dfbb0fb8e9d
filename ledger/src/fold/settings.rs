//! The parts of the configuration that the fold uses, with their patterns compiled.

use portbot_model::config::{Config, PortConfig};
use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::message::Conventions;
use crate::ports::PortLayout;

#[derive(Debug)]
pub(crate) struct Settings {
    pub layout: PortLayout,
    pub conventions: Conventions,
    stub: Option<Regex>,
    /// What the rest was compiled from, as JSON. This is all that is saved.
    pub source: String,
}

impl Settings {
    pub fn new(config: &Config) -> Self {
        let mut ports = config.ports.clone();
        for port in ports.values_mut() {
            // Of a fork, the fold needs to know only that it is one.
            let branch = port.is_fork().then(String::new);
            *port = PortConfig { owners: Vec::new(), message: None, repo: None, branch, ..port.clone() };
        }
        Self {
            layout: PortLayout::new(config),
            conventions: Conventions::new(config),
            stub: RegexBuilder::new(&config.history.stub).multi_line(true).build().ok(),
            source: serde_json::to_string(&(ports, &config.history)).expect("a configuration is plain data"),
        }
    }

    /// The offset of each stub in `text`.
    pub fn stubs_in(&self, text: &str) -> impl Iterator<Item = usize> {
        self.stub.iter().flat_map(move |stub| stub.find_iter(text)).map(|found| found.start())
    }

    pub fn is_stub(&self, line: &str) -> bool {
        self.stub.as_ref().is_some_and(|stub| stub.is_match(line))
    }
}

impl Serialize for Settings {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.source.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Settings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let source = String::deserialize(deserializer)?;
        let (ports, history) = serde_json::from_str(&source).map_err(serde::de::Error::custom)?;
        Ok(Self::new(&Config { ports, history, ..Config::default() }))
    }
}
