//! Real Chromium behind chromedriver. It can reach nothing but this machine's loopback address.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;

/// It only keeps a broken test from hanging.
const PATIENCE: Duration = Duration::from_secs(120);
const ELEMENT_KEY: &str = "element-6066-11e4-a52e-4f735466cecf";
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
    driver: Child,
    runtime: Runtime,
    http: reqwest::Client,
    /// Where commands go.
    session: String,
    server: String,
    _home: TempDir,
}

impl Browser {
    pub fn start(server: &str) -> Self {
        let home = tempfile::tempdir().unwrap();
        let mut driver = Command::new("chromedriver")
            .arg("--port=0")
            .envs(["HOME", "TMPDIR", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"].map(|name| (name, home.path())))
            .stdout(Stdio::piped())
            .process_group(0)
            .spawn()
            .expect("chromedriver is installed; scripts/test does that");
        let announced =
            |line: String| Some(line.split_once("successfully on port ")?.1.trim_end_matches('.').to_owned());
        let port = BufReader::new(driver.stdout.as_mut().unwrap()).lines().map_while(Result::ok).find_map(announced);
        let mut browser = Self {
            driver,
            runtime: tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap(),
            http: reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap(),
            session: format!("http://127.0.0.1:{}/session", port.expect("chromedriver names its port")),
            server: server.to_owned(),
            _home: home,
        };
        let logs = json!({ "browser": "ALL", "performance": "ALL" });
        let wanted = json!({ "goog:chromeOptions": { "args": FLAGS }, "goog:loggingPrefs": logs });
        let session = browser.send("", json!({ "capabilities": { "alwaysMatch": wanted } })).unwrap();
        browser.session += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    fn send(&self, command: &str, body: Value) -> Result<Value, String> {
        self.runtime.block_on(async {
            let response = self.http.post(format!("{}{command}", self.session)).json(&body).send().await.unwrap();
            let (is_ok, value) =
                (response.status().is_success(), response.json::<Value>().await.unwrap()["value"].take());
            if is_ok { Ok(value) } else { Err(value["message"].to_string()) }
        })
    }

    fn script(&self, script: &str, arguments: Value) -> Result<Value, String> {
        self.send("/execute/sync", json!({ "script": script, "args": arguments }))
    }

    /// Tries until it works, since a page can be loading, or updating itself, at any moment.
    #[track_caller]
    fn persist(&self, what: &str, attempt: impl Fn() -> Result<(), String>) {
        let deadline = Instant::now() + PATIENCE;
        while let Err(why) = attempt() {
            assert!(Instant::now() < deadline, "cannot {what}: {why}\non {:?}", self.script(TEXTS, json!(["body"])));
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    /// The place among `selector`'s elements of the first whose text has `text`.
    fn position(&self, selector: &str, text: &str) -> Result<usize, String> {
        let texts: Vec<String> = serde_json::from_value(self.script(TEXTS, json!([selector]))?).unwrap_or_default();
        texts.iter().position(|found| found.contains(text)).ok_or_else(|| format!("found only {texts:?}"))
    }

    #[track_caller]
    fn use_element(&self, selector: &str, text: &str, command: &str, body: &Value) {
        self.persist(&format!("use `{selector}` with `{text}`"), || {
            let position = self.position(selector, text)?;
            let found = self.send("/elements", json!({ "using": "css selector", "value": selector }))?;
            let element = found[position][ELEMENT_KEY].as_str().ok_or("it has gone")?;
            self.send(&format!("/element/{element}/{command}"), body.clone()).map(drop)
        });
    }

    pub fn open(&self, address: &str) {
        self.send("/url", json!({ "url": format!("{}{address}", self.server) })).unwrap();
    }

    #[track_caller]
    pub fn see(&self, selector: &str, text: &str) {
        self.persist(&format!("see `{text}` in `{selector}`"), || self.position(selector, text).map(drop));
    }

    #[track_caller]
    pub fn click(&self, selector: &str, text: &str) {
        self.use_element(selector, text, "click", &json!({}));
    }

    #[track_caller]
    pub fn write(&self, selector: &str, text: &str) {
        self.use_element(selector, "", "value", &json!({ "text": text }));
    }

    /// Presses keys wherever the focus is, once the page's script listens. A line break is Enter.
    pub fn press(&self, keys: &str) {
        self.see(".has-script", "");
        let keys = keys.replace('\n', "\u{e007}");
        let strokes =
            keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": key })));
        let keyboard = json!({ "type": "key", "id": "keyboard", "actions": strokes.collect::<Vec<_>>() });
        self.send("/actions", json!({ "actions": [keyboard] })).unwrap();
    }

    /// Waits until nothing covers the element, and no scrolling is needed to see it.
    #[track_caller]
    pub fn see_on_screen(&self, selector: &str) {
        let script = "const element = document.querySelector(arguments[0]), box = element.getBoundingClientRect();
            return element.contains(document.elementFromPoint(box.left + 5, box.top + 5))";
        self.persist(&format!("see `{selector}` on the screen"), || {
            (self.script(script, json!([selector]))? == true).then_some(()).ok_or_else(|| "it is hidden".to_owned())
        });
    }

    /// Checks that the console stayed silent, and that every request went to the server.
    pub fn finish(self) {
        let log = |kind| self.send("/se/log", json!({ "type": kind })).unwrap().as_array().unwrap().clone();
        assert_eq!(
            log("browser").iter().filter(|entry| entry["level"] != "DEBUG").collect::<Vec<_>>(),
            [&Value::Null; 0]
        );
        let request = |entry: &Value| {
            let event: Value = serde_json::from_str(entry["message"].as_str()?).ok()?;
            Some(event["message"]["params"]["request"]["url"].as_str()?.to_owned())
        };
        let is_on_a_network = |url: &String| !url.starts_with("data:") && !url.starts_with("chrome:");
        let (own, foreign): (Vec<String>, Vec<String>) = (log("performance").iter().filter_map(request))
            .filter(is_on_a_network)
            .partition(|url| url.starts_with(&format!("{}/", self.server)));
        assert!(!own.is_empty() && foreign.is_empty(), "{foreign:?}");
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.runtime.block_on(async { self.http.delete(&self.session).send().await });
        let _ = kill_process_group(Pid::from_child(&self.driver), Signal::KILL);
        let _ = self.driver.wait();
    }
}
