//! Real Chromium behind chromedriver. It can reach nothing but this machine's loopback address.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fantoccini::actions::{InputSource, KeyAction, KeyActions};
use fantoccini::elements::Element;
use fantoccini::key::Key;
use fantoccini::wd::WebDriverCompatibleCommand;
use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use portbot_testkit::within;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;
use url::Url;

/// Only keeps a broken test from hanging.
const DEADLINE: Duration = Duration::from_secs(120);
const FLAGS: [&str; 10] = [
    "--headless=new",
    // Chromium's own sandbox refuses to run as root, as in a container.
    "--no-sandbox",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--window-size=1400,900",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-crash-reporter",
];
/// The text of each element that a selector finds, as a reader sees it.
const TEXTS: &str = "return [...document.querySelectorAll(arguments[0])]
    .map((it) => (it.matches('input, textarea') ? it.value : it.innerText).replace(/\\s+/g, ' ').trim())";

pub struct Browser {
    client: Client,
    runtime: Runtime,
    server: String,
    _driver: Driver,
}

/// chromedriver. Dropping it kills the browser too.
struct Driver {
    process: Child,
    _home: TempDir,
}

impl Drop for Driver {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.process), Signal::KILL);
        let _ = self.process.wait();
    }
}

impl Browser {
    pub fn start(server: &str) -> Self {
        let home = tempfile::tempdir().unwrap();
        let process = Command::new("chromedriver")
            .arg("--port=0")
            .envs(["HOME", "TMPDIR", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"].map(|name| (name, home.path())))
            .stdout(Stdio::piped())
            .process_group(0)
            .spawn()
            .expect("chromedriver is installed; scripts/test does that");
        let mut driver = Driver { process, _home: home };
        let mut lines = BufReader::new(driver.process.stdout.as_mut().unwrap()).lines().map_while(Result::ok);
        let port = lines.find_map(|line| Some(line.split_once("successfully on port ")?.1.replace('.', "")));
        let address = format!("http://127.0.0.1:{}", port.expect("chromedriver prints its port"));

        let capabilities = json!({
            "goog:chromeOptions": { "args": FLAGS },
            "goog:loggingPrefs": { "browser": "ALL", "performance": "ALL" },
        });
        let mut builder = ClientBuilder::new(HttpConnector::new());
        builder.capabilities(serde_json::from_value(capabilities).unwrap());
        let runtime = Runtime::new().unwrap();
        let client = runtime.block_on(builder.connect(&address)).unwrap();
        Self { client, runtime, server: server.to_owned(), _driver: driver }
    }

    /// Tries until it works, since a page can be loading, or updating itself, at any moment.
    #[track_caller]
    fn retry(&self, what: &str, attempt: impl AsyncFn() -> Result<()>) {
        let mut last_error = None;
        let done = within(DEADLINE, async || attempt().await.map_err(|error| last_error = Some(error)).ok());
        if self.runtime.block_on(done).is_none() {
            panic!("cannot {what}: {last_error:?}\non {:?}", self.runtime.block_on(self.texts("body")));
        }
    }

    async fn texts(&self, selector: &str) -> Result<Vec<String>> {
        Ok(serde_json::from_value(self.client.execute(TEXTS, vec![selector.into()]).await?)?)
    }

    /// The first of `selector`'s elements that has `text` in it.
    async fn find(&self, selector: &str, text: &str) -> Result<Element> {
        let texts = self.texts(selector).await?;
        let index = texts.iter().position(|it| it.contains(text)).with_context(|| format!("found only {texts:?}"))?;
        self.client.find_all(Locator::Css(selector)).await?.into_iter().nth(index).context("it has gone")
    }

    pub fn open(&self, path: &str) {
        self.runtime.block_on(self.client.goto(&format!("{}{path}", self.server))).unwrap();
    }

    #[track_caller]
    pub fn see(&self, selector: &str, text: &str) {
        self.retry(&format!("see `{text}` in `{selector}`"), async || self.find(selector, text).await.map(drop));
    }

    #[track_caller]
    pub fn click(&self, selector: &str, text: &str) {
        let click = async || Ok(self.find(selector, text).await?.click().await?);
        self.retry(&format!("click `{text}` in `{selector}`"), click);
    }

    #[track_caller]
    pub fn write(&self, selector: &str, text: &str) {
        let write = async || Ok(self.find(selector, "").await?.send_keys(text).await?);
        self.retry(&format!("type in `{selector}`"), write);
    }

    /// Presses keys wherever the focus is, once the page's script listens. A line break is Enter.
    pub fn press(&self, keys: &str) {
        self.see(".has-script", "");
        let mut keyboard = KeyActions::new("keyboard".to_owned());
        for value in keys.replace('\n', &Key::Enter).chars() {
            keyboard = keyboard.then(KeyAction::Down { value }).then(KeyAction::Up { value });
        }
        self.runtime.block_on(self.client.perform_actions(keyboard)).unwrap();
    }

    /// Waits until nothing covers the element, and no scrolling is needed to see it.
    #[track_caller]
    pub fn see_on_screen(&self, selector: &str) {
        let script = "const element = document.querySelector(arguments[0]), box = element.getBoundingClientRect();
            return element.contains(document.elementFromPoint(box.left + 5, box.top + 5))";
        self.retry(&format!("see `{selector}` on the screen"), async || {
            ensure!(self.client.execute(script, vec![selector.into()]).await? == true, "it is hidden");
            Ok(())
        });
    }

    /// Checks that the console stayed silent, and that every request went to the server.
    pub fn finish(self) {
        let log = |kind| -> Vec<Value> {
            serde_json::from_value(self.runtime.block_on(self.client.issue_cmd(ReadLog(kind))).unwrap()).unwrap()
        };
        let messages = Vec::from_iter(log("browser").into_iter().filter(|entry| entry["level"] != "DEBUG"));
        assert!(messages.is_empty(), "{messages:?}");
        let request = |entry: &Value| {
            let event: Value = serde_json::from_str(entry["message"].as_str()?).ok()?;
            Some(event["message"]["params"]["request"]["url"].as_str()?.to_owned())
        };
        let is_on_a_network = |url: &String| !url.starts_with("data:") && !url.starts_with("chrome:");
        let urls = Vec::from_iter(log("performance").iter().filter_map(request).filter(is_on_a_network));
        assert!(!urls.is_empty() && urls.iter().all(|url| url.starts_with(&format!("{}/", self.server))), "{urls:?}");
        self.runtime.block_on(self.client.close()).unwrap();
    }
}

/// chromedriver's own command for the browser's logs, which WebDriver lacks.
#[derive(Debug)]
struct ReadLog(&'static str);

impl WebDriverCompatibleCommand for ReadLog {
    fn endpoint(&self, base: &Url, session: Option<&str>) -> Result<Url, url::ParseError> {
        base.join(&format!("session/{}/se/log", session.unwrap_or_default()))
    }

    fn method_and_body(&self, _: &Url) -> (reqwest::Method, Option<String>) {
        (reqwest::Method::POST, Some(json!({ "type": self.0 }).to_string()))
    }
}
