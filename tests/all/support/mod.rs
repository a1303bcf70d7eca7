//! What the tests share.

pub mod database;
pub mod manifests;
pub mod mirror;
pub mod receiver;
pub mod records;
pub mod refusals;
pub mod server;

use std::path::{Path, PathBuf};
use std::process::Output;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

pub const NOW: &str = "2027-01-01T12:00:00Z";

pub fn time(text: &str) -> DateTime<Utc> {
    text.parse().unwrap()
}

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A missing server fails the test.
pub fn provided(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("{variable} is not set; run the tests with scripts/test"))
}

pub fn unique(prefix: &str) -> String {
    format!("{prefix}{}", &uuid::Uuid::new_v4().simple().to_string()[..8])
}

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());
    RUNTIME.block_on(work)
}

/// Answers requests until the tests end.
pub fn serve(host: &str, routes: axum::Router) -> std::net::SocketAddr {
    block_on(async {
        let listener = tokio::net::TcpListener::bind((host, 0)).await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(axum::serve(listener, routes).into_future());
        address
    })
}

pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(2027),
        failure_persistence: None,
        max_shrink_time: 20_000,
        ..Config::default()
    }
}

/// Tries until `attempt` succeeds. Its last error is the test's failure.
#[track_caller]
pub fn eventually<T>(mut attempt: impl FnMut() -> Result<T, String>) -> T {
    let deadline = Instant::now() + Duration::from_secs(180);
    loop {
        match attempt() {
            Ok(done) => return done,
            Err(state) if Instant::now() > deadline => panic!("gave up waiting: {state}"),
            Err(_) => std::thread::sleep(Duration::from_millis(150)),
        }
    }
}

#[track_caller]
pub fn assert_mentions(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "{word:?} is not in: {text}");
    }
}

/// A program that has ended.
pub struct Finished {
    pub exit: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Finished {
    fn from(output: Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { exit: output.status.code().unwrap_or(-1), stdout, stderr }
    }
}

impl Finished {
    pub fn printed(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn succeeded(self) -> String {
        assert_eq!(self.exit, 0, "{}", self.printed());
        self.stdout
    }

    #[track_caller]
    pub fn results(&self) -> Vec<Value> {
        let report: Value =
            serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("no report: {}", self.printed()));
        report["results"].as_array().unwrap().clone()
    }

    /// A load's rows, inserted, flagged and routed.
    #[track_caller]
    pub fn totals(&self) -> [u64; 4] {
        assert!(self.exit < 2, "{}", self.printed());
        self.totals_so_far()
    }

    /// Of a load that may have failed.
    pub fn totals_so_far(&self) -> [u64; 4] {
        let report: Value = serde_json::from_str(&self.stdout).unwrap();
        ["rows", "inserted", "flagged", "routed"].map(|key| report["load"][key].as_u64().unwrap())
    }

    /// The one result with this name, subject or rule.
    #[track_caller]
    pub fn result(&self, wanted: &str) -> Value {
        let mut results = self.results();
        results.retain(|result| ["name", "subject", "rule"].iter().any(|key| result[key] == wanted));
        assert_eq!(results.len(), 1, "{wanted} in {}", self.stdout);
        results.remove(0)
    }

    /// Such as `Failed 2/3`, or `Passed 3600` for a rule that judges a number.
    #[track_caller]
    pub fn brief(&self, wanted: &str) -> String {
        brief(&self.result(wanted))
    }

    #[track_caller]
    pub fn message(&self, wanted: &str) -> String {
        self.result(wanted)["message"].as_str().unwrap().into()
    }
}

pub fn brief(result: &Value) -> String {
    let outcome = result["outcome"].as_str().unwrap();
    match (result.get("failedRows"), result.get("observed")) {
        (Some(failed), _) => format!("{outcome} {failed}/{}", result["evaluatedRows"]),
        (_, Some(observed)) => format!("{outcome} {observed}"),
        _ => outcome.into(),
    }
}

pub fn run(program: &str, arguments: &[&str], input: impl Into<Vec<u8>>) -> Finished {
    let mut command = assert_cmd::Command::new(program);
    command.current_dir(repository("")).env_remove("ASSAY_URL").args(arguments).write_stdin(input);
    command.timeout(Duration::from_secs(300)).output().unwrap_or_else(|cause| panic!("{program}: {cause}")).into()
}

pub const ASSAY: &str = env!("CARGO_BIN_EXE_assay");

pub fn assay(arguments: &[&str], input: impl Into<Vec<u8>>) -> Finished {
    run(ASSAY, arguments, input)
}

/// A program that is killed when the test ends.
pub struct Background(pub std::process::Child);

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
