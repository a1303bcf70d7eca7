//! An HTTP server that stands in for a vendor, and refuses what the vendor documents that it refuses.

use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use chrono::{DateTime, Utc};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::Value;

use super::{block_on, eventually, provided, serve};

pub const MEDIA: [&str; 4] = ["slack", "teams", "pagerDuty", "webhook"];
/// In each receiver's URL.
pub const URL_SECRET: &str = "hunter2";
pub const ROUTING_KEY: &str = "0123456789abcdef0123456789abcdef";
pub const SIGNING_SECRET: &str = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";

#[derive(Clone)]
pub enum Mood {
    Healthy,
    Hanging,
    /// With this status, header and body.
    Refusing(u16, (&'static str, String), &'static str),
}

impl Mood {
    pub fn down() -> Self {
        Self::Refusing(503, ("content-type", "text/plain".into()), URL_SECRET)
    }
}

struct State {
    mood: Mood,
    attempts: usize,
    taken: Vec<(DateTime<Utc>, Value)>,
    violations: Vec<&'static str>,
}

pub struct Receiver {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Receiver {
    /// On the node's address, which Pods can reach.
    pub fn start(medium: &'static str) -> Self {
        let state = State { mood: Mood::Healthy, attempts: 0, taken: Vec::new(), violations: Vec::new() };
        let state = Arc::new(Mutex::new(state));
        let shared = state.clone();
        let handler = move |headers, body| answer(medium, shared.clone(), headers, body);
        let address = serve(&provided("CLUSTER_NODE_IP"), axum::Router::new().fallback(axum::routing::post(handler)));
        Self { url: format!("http://{address}/{URL_SECRET}"), state }
    }

    pub fn set(&self, mood: Mood) {
        self.state.lock().unwrap().mood = mood;
    }

    pub fn attempts(&self) -> usize {
        self.state.lock().unwrap().attempts
    }

    /// Each body that was taken, and when.
    #[track_caller]
    pub fn taken(&self) -> Vec<(DateTime<Utc>, Value)> {
        let state = self.state.lock().unwrap();
        assert_eq!(state.violations, [""; 0]);
        state.taken.clone()
    }

    /// Waits until exactly this many were taken, and gives the last.
    #[track_caller]
    pub fn await_count(&self, count: usize) -> Value {
        let mut taken = eventually(|| {
            Some(self.taken()).filter(|taken| taken.len() >= count).ok_or(format!("not {count} messages"))
        });
        assert_eq!(taken.len(), count, "{taken:?}");
        taken.pop().unwrap().1
    }
}

async fn answer(medium: &str, state: Arc<Mutex<State>>, headers: HeaderMap, bytes: Bytes) -> Response {
    let mood = {
        let mut state = state.lock().unwrap();
        state.attempts += 1;
        state.mood.clone()
    };
    match mood {
        Mood::Healthy => {}
        Mood::Hanging => std::future::pending().await,
        Mood::Refusing(status, header, body) => {
            return (StatusCode::from_u16(status).unwrap(), [header], body).into_response();
        }
    }
    let body: Value = serde_json::from_slice(&bytes).unwrap_or_default();
    let (status, demands) = match medium {
        "slack" => (StatusCode::OK, slack(&body)),
        "teams" => (StatusCode::ACCEPTED, teams(&body)),
        "pagerDuty" => (StatusCode::ACCEPTED, pager_duty(&body)),
        _ => (StatusCode::NO_CONTENT, webhook(&body, &headers, &bytes)),
    };
    let mut state = state.lock().unwrap();
    match demands.into_iter().find(|(_, is_met)| !is_met) {
        Some((demand, _)) => {
            state.violations.push(demand);
            (StatusCode::BAD_REQUEST, "invalid_payload").into_response()
        }
        None => {
            state.taken.push((Utc::now(), body));
            (status, "ok").into_response()
        }
    }
}

type Demands = Vec<(&'static str, bool)>;

fn has_length(text: &Value, most: usize) -> bool {
    text.as_str().is_some_and(|text| (1..=most).contains(&text.encode_utf16().count()))
}

fn slack(body: &Value) -> Demands {
    let blocks = body["blocks"].as_array().cloned().unwrap_or_default();
    let is_sound = |block: &Value| match block["type"].as_str() {
        Some("header") => block["text"]["type"] == "plain_text" && has_length(&block["text"]["text"], 150),
        Some("section") => has_length(&block["text"]["text"], 3000),
        Some("context") => block["elements"]
            .as_array()
            .is_some_and(|all| all.len() <= 10 && all.iter().all(|it| has_length(&it["text"], 3000))),
        other => other == Some("divider"),
    };
    vec![
        ("a fallback text", has_length(&body["text"], 40_000)),
        ("1 to 50 blocks", (1..=50).contains(&blocks.len())),
        ("blocks within their limits", blocks.iter().all(is_sound)),
    ]
}

fn teams(body: &Value) -> Demands {
    let attachment = &body["attachments"][0];
    vec![
        ("a message", body["type"] == "message"),
        (
            "a card",
            attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
                && attachment["content"]["type"] == "AdaptiveCard",
        ),
        ("28 KB of UTF-16", body.to_string().encode_utf16().count() * 2 <= 28_000),
    ]
}

fn pager_duty(body: &Value) -> Demands {
    let (payload, resolves) = (&body["payload"], body["event_action"] == "resolve");
    let has_severity = ["critical", "error", "warning", "info"].iter().any(|known| payload["severity"] == *known);
    vec![
        ("the routing key", body["routing_key"] == ROUTING_KEY),
        ("a dedup_key", has_length(&body["dedup_key"], 255)),
        ("an action", resolves || body["event_action"] == "trigger"),
        (
            "a payload",
            resolves || has_length(&payload["summary"], 1024) && payload["source"].is_string() && has_severity,
        ),
        ("512 KB", body.to_string().len() <= 512_000),
    ]
}

fn webhook(body: &Value, headers: &HeaderMap, bytes: &[u8]) -> Demands {
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let age = Utc::now().timestamp() - header("webhook-timestamp").parse().unwrap_or(0);
    vec![
        ("structured mode", header("content-type").starts_with("application/cloudevents+json")),
        (
            "a CloudEvent",
            body["specversion"] == "1.0" && ["id", "source", "type"].iter().all(|key| has_length(&body[key], 1000)),
        ),
        ("64 KiB", bytes.len() <= 65_536),
        ("a recent timestamp", age.abs() < 300),
        (
            "a signature",
            header("webhook-signature") == signature(header("webhook-id"), header("webhook-timestamp"), bytes),
        ),
    ]
}

fn signature(id: &str, timestamp: &str, body: &[u8]) -> String {
    let signer = Hmac::<sha2::Sha256>::new_from_slice(&STANDARD.decode(&SIGNING_SECRET[6..]).unwrap()).unwrap();
    format!(
        "v1,{}",
        STANDARD.encode(signer.chain_update(format!("{id}.{timestamp}.")).chain_update(body).finalize().into_bytes())
    )
}

#[test]
fn the_receiver_signs_as_standard_webhooks_own_example_does() {
    let found = signature("msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330", br#"{"test": 2432232314}"#);
    assert_eq!(found, "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=");
}

pub fn get(url: &str) -> reqwest::Result<String> {
    block_on(async {
        reqwest::Client::builder().no_proxy().build()?.get(url).send().await?.error_for_status()?.text().await
    })
}

/// The mail for an address, newest first, from the Mailpit whose API is on `port`.
pub fn mail_for(address: &str, port: u16) -> Vec<Value> {
    let api = |path: String| -> Value {
        serde_json::from_str(&get(&format!("http://{}:{port}/api/v1/{path}", provided("CLUSTER_NODE_IP"))).unwrap())
            .unwrap()
    };
    let found = api(format!("search?query=to:{address}"));
    found["messages"]
        .as_array()
        .unwrap()
        .iter()
        .map(|mail| api(format!("message/{}", mail["ID"].as_str().unwrap())))
        .collect()
}
