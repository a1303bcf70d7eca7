//! An empty database on a real engine.

use std::io::Write;
use std::process::{Child, Command, Stdio};

use assay::plan::Setting;
use assay::scan::Scanner;
use assay::warehouse::Pool;
use serde_json::Value;
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Row};
use tempfile::TempDir;

use super::mirror::{Engine, Mirror};
use super::{ASSAY, Finished, NOW, assay, block_on, eventually, manifests, provided, unique};

pub struct Database {
    pub url: String,
    /// An SQLite database's folder.
    folder: Option<TempDir>,
    /// On another engine, and the PostgreSQL database that it follows.
    mirror: Option<(Mirror, Box<Database>)>,
}

impl Database {
    pub fn at(url: String) -> Self {
        Self { url, folder: None, mirror: None }
    }

    pub fn postgres() -> Self {
        let (server, name) = (provided("ASSAY_TEST_POSTGRES"), unique("test_"));
        Self::at(server.clone()).execute(&format!("CREATE DATABASE {name}"));
        Self::at(format!("{server}/{name}"))
    }

    pub fn sqlite() -> Self {
        let folder = TempDir::new().unwrap();
        Self { url: format!("sqlite:{}/test.db?mode=rwc", folder.path().display()), folder: Some(folder), mirror: None }
            .with("PRAGMA user_version = 1")
    }

    /// What it executes is in PostgreSQL's dialect.
    pub fn mirrored(engine: Engine) -> Self {
        let mirror = Mirror::new(engine);
        Self { url: mirror.url.clone(), folder: None, mirror: Some((mirror, Self::postgres().into())) }
    }

    /// One on every engine, after `sql`.
    pub fn every(sql: &str) -> impl Iterator<Item = Self> {
        let others = [Engine::Files, Engine::Redshift, Engine::Snowflake, Engine::MySql, Engine::Trino];
        Self::each(sql).into_iter().chain(Self::among(others, sql))
    }

    pub fn among<const N: usize>(engines: [Engine; N], sql: &str) -> impl Iterator<Item = Self> {
        engines.into_iter().filter(|engine| engine.is_chosen()).map(|engine| Self::mirrored(engine).with(sql))
    }

    pub fn mirror(&self) -> &Mirror {
        &self.mirror.as_ref().unwrap().0
    }

    pub fn is(&self, engine: Engine) -> bool {
        self.mirror.as_ref().is_some_and(|(mirror, _)| mirror.engine == engine)
    }

    /// One on each engine that has scratch tables, after `sql`.
    pub fn each(sql: &str) -> [Self; 2] {
        [Self::sqlite(), Self::postgres()].map(|database| database.with(sql))
    }

    /// For messages, since the rest of the URL may hold a user's password.
    pub fn scheme(&self) -> &str {
        self.url.split(':').next().unwrap()
    }

    pub fn is_sqlite(&self) -> bool {
        self.folder.is_some()
    }

    pub fn with(self, sql: &str) -> Self {
        self.execute(sql);
        self
    }

    pub fn connect(&self) -> AnyConnection {
        sqlx::any::install_default_drivers();
        block_on(AnyConnection::connect(&self.url)).unwrap()
    }

    pub fn execute(&self, sql: &str) {
        match &self.mirror {
            Some((mirror, source)) => {
                source.execute(sql);
                mirror.follow(source);
            }
            None => drop(self.column(sql)),
        }
    }

    /// The first column of the answer, which must be text.
    pub fn column(&self, sql: &str) -> Vec<String> {
        let mut connection = self.connect();
        let rows = block_on(sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(&mut connection))
            .unwrap_or_else(|error| panic!("{error}: {sql}"));
        block_on(connection.close()).unwrap();
        rows.iter().map(|row| row.get::<Option<String>, _>(0).unwrap_or("NULL".into())).collect()
    }

    /// `rows` is what follows FROM.
    pub fn count(&self, rows: &str) -> usize {
        let count = |text: &str| format!("SELECT CAST(count(*) AS {text}) FROM {rows}");
        let found = match &self.mirror {
            Some((mirror, _)) => mirror.column(&count(if mirror.engine == Engine::MySql { "char" } else { "varchar" })),
            None => self.column(&count("text")),
        };
        found[0].parse().unwrap()
    }

    /// Waits until this many of Assay's statements are running.
    pub fn await_running(&self, wanted: usize) {
        let running = "pg_stat_activity WHERE datname = current_database() AND application_name = 'assay' \
                       AND state = 'active' AND wait_event_type IN ('Lock', 'Timeout')";
        eventually(|| {
            Some(self.count(running)).filter(|found| *found == wanted).ok_or(format!("not {wanted} statements"))
        });
    }

    /// Stops a `slow` check, by a signal and then by `timeout`. `running` counts its statements on the server.
    pub fn assert_stops(&self, slow: Value, timeout: &str, running: impl Fn() -> usize) {
        let await_running =
            |wanted: usize| eventually(|| (running() == wanted).then_some(()).ok_or(format!("not {wanted}")));
        let child = start(&["check"], &self.url, std::slice::from_ref(&slow));
        await_running(1);
        super::run("kill", &[&child.id().to_string()], "").succeeded();
        super::assert_mentions(&finish(child).message("c"), &["stopped"]);
        await_running(0);
        let late = self.check(&[manifests::warehouse(serde_json::json!({"timeout": timeout})), slow]);
        super::assert_mentions(&late.message("c"), &[&format!("timeout of {timeout}")]);
        await_running(0);
    }

    /// Makes readers of the table wait until the guard is dropped.
    pub fn lock(&self, table: &str) -> impl Drop + use<> {
        self.hold(&format!("LOCK TABLE {table}"))
    }

    /// Runs `sql` in a transaction that is committed when the guard is dropped.
    pub fn hold(&self, sql: &str) -> impl Drop + use<> {
        struct Guard(AnyConnection);
        impl Drop for Guard {
            fn drop(&mut self) {
                let _ = block_on(sqlx::raw_sql("COMMIT").execute(&mut self.0));
            }
        }
        let mut connection = self.connect();
        block_on(sqlx::raw_sql(AssertSqlSafe(format!("BEGIN; {sql}"))).execute(&mut connection)).unwrap();
        Guard(connection)
    }

    /// For each row of the table, in order: `label` and the constraints that it is flagged for, such as `2:fk_a,fk_b`.
    pub fn flags(&self, table: &str, label: &str) -> Vec<String> {
        let rows = match &self.mirror {
    Some((mirror, _)) => {
        let [label_text, errors] = [label, "peakAuditErrors"].map(|value| mirror.dialect().as_text(value));
        mirror.column(&format!("SELECT concat({label_text}, concat(':', coalesce({errors}, '[]'))) FROM {table} ORDER BY {label}"))
    }
    None => self.column(&format!("SELECT CAST({label} AS text) || ':' || coalesce(CAST(peakAuditErrors AS text), '[]') FROM {table} ORDER BY {label}")),
};
        let brief = |row: String| {
            let (label, entries) = row.split_once(':').unwrap();
            let entries: Vec<Value> = serde_json::from_str(entries).unwrap();
            let mut names: Vec<_> =
                entries.iter().map(|entry| entry["constraintName"].as_str().unwrap_or("?")).collect();
            names.sort_unstable();
            format!("{label}:{}", names.join(","))
        };
        let in_step =
            self.count(&format!("{table} WHERE (peakAuditErrors IS NULL) = (peakAuditLastValidationTime IS NULL)"));
        assert_eq!(in_step, rows.len(), "the audit columns are NULL together");
        rows.into_iter().map(brief).collect()
    }

    /// On a ReadWrite Warehouse.
    pub fn flag(&self, validations: &Value) -> Finished {
        self.check_with(&[manifests::writable(), validations.clone()], &["--now", NOW, "--flag-rows"])
    }

    pub fn load(&self, validations: &Value, flags: &[&str]) -> Finished {
        let command = ["load", "-", "--into", "v", "--url", &self.url, "--output", "json", "--now", NOW];
        assay(&[&command, flags].concat(), manifests::list(&[manifests::writable(), validations.clone()]))
    }

    pub fn load_file(&self, validations: &Value, name: &str, content: impl AsRef<[u8]>, flags: &[&str]) -> Finished {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join(name);
        std::fs::write(&path, content).unwrap();
        self.load(validations, &[&["--file", path.to_str().unwrap()], flags].concat())
    }

    pub fn check(&self, objects: &[Value]) -> Finished {
        self.check_with(objects, &["--now", NOW])
    }

    /// Runs the rules together. Each must give its brief, such as `Failed 1/4`.
    #[track_caller]
    pub fn assert_gives(&self, others: &[Value], cases: &[(&str, &str)]) -> Finished {
        let checks = cases.iter().enumerate().map(|(index, (spec, _))| manifests::rule(&format!("c{index}"), spec));
        let finished =
            self.check_with(&[others, &checks.collect::<Vec<_>>()].concat(), &["--now", NOW, "--samples", "2"]);
        let results = finished.results();
        let found = |index| results.iter().find(|result| result["name"] == format!("c{index}")).unwrap();
        let wrong = cases.iter().enumerate().filter(|(index, (_, wanted))| super::brief(found(*index)) != *wanted);
        let wrong: Vec<_> = wrong
            .map(|(index, case)| format!("{case:?} gives {}: {}", super::brief(found(index)), found(index)["message"]))
            .collect();
        assert!(
            wrong.is_empty() && finished.stderr.is_empty(),
            "on {}:\n{}\n{}",
            self.scheme(),
            wrong.join("\n"),
            finished.stderr
        );
        finished
    }

    /// For many runs in this process.
    pub fn scanner(&self, zone: chrono_tz::Tz, now: chrono::DateTime<chrono::Utc>, samples: u32) -> Scanner {
        let pool = Pool::new(&self.url.clone().into(), zone, 2, false).unwrap();
        Scanner {
            pool,
            setting: Setting { now, zone, samples },
            timeout: std::time::Duration::from_secs(60),
            stop: Default::default(),
        }
    }

    pub fn check_with(&self, objects: &[Value], flags: &[&str]) -> Finished {
        let mut finished = check_at(&self.url, objects, flags);
        if let (true, Ok(mut report)) = (self.is(Engine::Snowflake), serde_json::from_str::<Value>(&finished.stdout)) {
            self.restore_names(&mut report);
            finished.stdout = report.to_string();
        }
        finished
    }

    fn restore_names(&self, report: &mut Value) {
        match report {
            Value::Array(items) => items.iter_mut().for_each(|item| self.restore_names(item)),
            Value::Object(fields) => {
                for (key, mut value) in std::mem::take(fields) {
                    match (&*key, &value) {
                        ("message", Value::String(text)) => value = self.mirror().as_named(text).into(),
                        _ => self.restore_names(&mut value),
                    }
                    fields.insert(self.mirror().as_named(&key), value);
                }
            }
            _ => {}
        }
    }
}

pub fn check_at(url: &str, objects: &[Value], flags: &[&str]) -> Finished {
    assay(&[&["check", "-", "--url", url, "--output", "json"], flags].concat(), manifests::list(objects))
}

/// Does not wait for the command to end.
pub fn start(command: &[&str], url: &str, objects: &[Value]) -> Child {
    let mut assay = Command::new(ASSAY);
    assay
        .args(command)
        .args(["-", "-o", "json", "--url", url])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = assay.spawn().unwrap();
    child.stdin.take().unwrap().write_all(manifests::list(objects).as_bytes()).unwrap();
    child
}

pub fn finish(child: Child) -> Finished {
    child.wait_with_output().unwrap().into()
}
