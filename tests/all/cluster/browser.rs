//! Headless Chromium, through WebDriver.
//!
//! ChromeDriver does not always wait for the page that a form leads to, and fails a command that meets its arrival. So
//! a step that leaves the page waits for the next, and a command that the driver fails is sent again.

use std::process::{Command, Stdio};

use base64::Engine;
use serde_json::{Value, json};

use super::people::Reply;
use crate::support::{Background, assert_mentions, eventually};

const ENTER: &str = "\u{e007}";
pub const TAB: &str = "\u{e004}";

pub struct Browser {
    session: String,
    _driver: Background,
}

fn post(url: &str, body: &Value) -> Result<Value, String> {
    let reply = Reply::of(reqwest::Client::builder().no_proxy().build().unwrap().post(url).json(body));
    let value = serde_json::from_str::<Value>(&reply.text).unwrap()["value"].take();
    if reply.status == 200 { Ok(value) } else { Err(value["message"].to_string()) }
}

impl Browser {
    pub fn start() -> Self {
        let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let driver = Background(
            Command::new("chromedriver")
                .arg(format!("--port={}", address.port()))
                .stdout(Stdio::null())
                .spawn()
                .unwrap(),
        );
        eventually(|| std::net::TcpStream::connect(address).map_err(|error| error.to_string()));
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update \
                     --disable-sync --disable-dev-shm-usage --hide-scrollbars";
        // Chromium's sandbox does not work for root.
        let is_root = std::os::unix::fs::MetadataExt::uid(&std::fs::metadata("/proc/self").unwrap()) == 0;
        let flags: Vec<_> = flags.split_whitespace().chain(is_root.then_some("--no-sandbox")).collect();
        let wanted = json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"args": flags}}}});
        let session = post(&format!("http://{address}/session"), &wanted).unwrap();
        Self {
            session: format!("http://{address}/session/{}", session["sessionId"].as_str().unwrap()),
            _driver: driver,
        }
    }

    fn try_call(&self, path: &str, body: &Value) -> Result<Value, String> {
        post(&format!("{}/{path}", self.session), body)
    }

    fn call(&self, path: &str, body: Value) -> Value {
        eventually(|| self.try_call(path, &body))
    }

    fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.call("goog/cdp/execute", json!({"cmd": command, "params": parameters}))
    }

    pub fn open(&self, url: &str) {
        self.call("url", json!({"url": url}));
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        self.call("execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    fn text(&self) -> String {
        self.evaluate("document.body.innerText").to_string()
    }

    #[track_caller]
    pub fn shows(&self, wanted: &str) {
        assert_mentions(&self.text(), &[wanted]);
    }

    fn act(&self, xpath: &str, command: &str, body: &Value) -> Result<(), String> {
        let found = self.try_call("element", &json!({"using": "xpath", "value": xpath}));
        let done = found.and_then(|found| {
            let element = found.as_object().unwrap().values().next().unwrap().as_str().unwrap();
            self.try_call(&format!("element/{element}/{command}"), body)
        });
        done.map(drop).map_err(|cause| format!("{cause}, on a page that shows {}", self.text()))
    }

    #[track_caller]
    fn leave(&self, step: impl Fn() -> Result<(), String>) {
        self.evaluate("window.isLeft = true");
        // A step that the driver failed may still have been taken.
        eventually(|| if self.evaluate("window.isLeft") == true { step() } else { Ok(()) });
        eventually(|| match self.evaluate("!window.isLeft && document.readyState") == "complete" {
            true => Ok(()),
            false => Err(format!("no page came after {}", self.text())),
        });
    }

    fn try_click(&self, text: &str) -> Result<(), String> {
        let xpath =
            format!("//*[self::a or self::button or self::summary or self::option][normalize-space() = '{text}']");
        self.act(&xpath, "click", &json!({}))
    }

    /// Something that changes this page.
    #[track_caller]
    pub fn click(&self, text: &str) {
        eventually(|| self.try_click(text));
    }

    /// A link or a button that leads to a new page.
    #[track_caller]
    pub fn follow(&self, text: &str) {
        self.leave(|| self.try_click(text));
    }

    /// Fills a field in, and presses Enter.
    #[track_caller]
    pub fn submit(&self, field: &str, text: &str) {
        let xpath = format!("//*[@name = '{field}']");
        self.leave(|| {
            self.act(&xpath, "clear", &json!({}))?;
            self.act(&xpath, "value", &json!({"text": format!("{text}{ENTER}")}))
        });
    }

    pub fn reload(&self) {
        self.call("refresh", json!({}));
    }

    /// For what the operator has yet to learn of.
    #[track_caller]
    pub fn reload_until(&self, wanted: &str) {
        eventually(|| {
            self.reload();
            Some(self.text()).filter(|text| !text.contains(wanted)).map_or(Ok(()), Err)
        });
    }

    pub fn press(&self, key: &str) {
        let strokes = ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key}));
        self.call("actions", json!({"actions": [{"type": "key", "id": "keyboard", "actions": strokes}]}));
    }

    /// Leaves a picture in `target/tmp`, and gives the page's background.
    #[track_caller]
    pub fn look(&self, name: &str, width: u32, scheme: &str) -> Value {
        self.devtools(
            "Emulation.setDeviceMetricsOverride",
            json!({"width": width, "height": 600, "deviceScaleFactor": 1, "mobile": false}),
        );
        self.devtools(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        );
        let clip = json!({"x": 0, "y": 0, "width": width, "height": self.evaluate("document.documentElement.scrollHeight"), "scale": 1});
        let picture = self.devtools("Page.captureScreenshot", json!({"captureBeyondViewport": true, "clip": clip}));
        let picture = base64::engine::general_purpose::STANDARD.decode(picture["data"].as_str().unwrap()).unwrap();
        std::fs::write(format!("{}/{name}-{width}-{scheme}.png", env!("CARGO_TARGET_TMPDIR")), picture).unwrap();
        // The window takes its new size a moment later.
        eventually(|| match self.evaluate("document.documentElement.scrollWidth") {
            found if found == width => Ok(()),
            found => Err(format!("{name} is {found} wide, in a window of {width}")),
        });
        assert_eq!(
            self.evaluate("performance.getEntriesByType('resource').every(it => it.name.startsWith(location.origin))"),
            true
        );
        self.evaluate("getComputedStyle(document.body).backgroundColor")
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = crate::support::block_on(async {
            reqwest::Client::builder().no_proxy().build()?.delete(&self.session).send().await
        });
    }
}
