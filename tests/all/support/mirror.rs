//! Copies PostgreSQL's tables to an engine with another dialect, so that one fixture serves all.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use arrow_array::{RecordBatch, StringArray};
use assay::plan::{Dialect, Row};
use assay::warehouse::{Limit, Pool};
use sqlx::{AssertSqlSafe, Connection, MySqlConnection};
use tempfile::TempDir;

use super::database::Database;
use super::{block_on, eventually, provided, repository, unique};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Engine {
    MySql,
    Trino,
    Iceberg,
    Snowflake,
    Redshift,
    Files,
}

impl Engine {
    /// `scripts/conformance` keeps to one.
    pub fn is_chosen(self) -> bool {
        std::env::var("ASSAY_TEST_ONLY").ok().is_none_or(|only| only.eq_ignore_ascii_case(&format!("{self:?}")))
    }
}

/// Each column's name and PostgreSQL type, and the rows as text.
type Content = (Vec<(String, String)>, Vec<Row>);

pub struct Mirror {
    pub engine: Engine,
    pub url: String,
    pub folder: TempDir,
    /// A server's URL, and the statement that removes the mirror from it.
    removal: Option<(String, String)>,
    made: Mutex<BTreeMap<String, Content>>,
}

pub fn query(url: &str, sql: &str) -> Result<Vec<String>, String> {
    let pool = Pool::new(&url.to_owned().into(), chrono_tz::UTC, 1, true).unwrap();
    let limit = Limit::new(Duration::from_secs(120), &Default::default());
    let rows = block_on(async { pool.lease(&limit).await?.query(sql, &limit).await });
    block_on(pool.close());
    Ok(rows
        .map_err(|error| format!("{error:?}: {sql}"))?
        .into_iter()
        .map(|row| row[0].clone().unwrap_or("NULL".into()))
        .collect())
}

/// Assay's own connections to some engines only read.
fn execute(url: &str, sql: &str) -> Result<(), String> {
    async fn on<C: Connection>(url: &str, sql: &str) -> Result<(), sqlx::Error>
    where
        for<'c> &'c mut C: sqlx::Executor<'c>,
    {
        let mut connection = C::connect(url).await?;
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut connection).await?;
        connection.close().await
    }
    match url.split(':').next() {
        Some("mysql") => block_on(on::<MySqlConnection>(url, sql)).map_err(|error| format!("{error}: {sql}")),
        Some("redshift") => block_on(on::<sqlx::PgConnection>(url, sql)).map_err(|error| format!("{error}: {sql}")),
        _ => query(url, sql).map(drop),
    }
}

impl Mirror {
    pub fn new(engine: Engine) -> Self {
        let (name, folder) = (unique("test_"), TempDir::new().unwrap());
        let (variable, kind, place) = match engine {
            Engine::MySql => ("MYSQL", "SCHEMA", name),
            Engine::Trino => ("TRINO", "SCHEMA", format!("memory.{name}")),
            Engine::Iceberg => ("TRINO", "SCHEMA", format!("iceberg.{name}")),
            Engine::Snowflake => ("SNOWFLAKE", "SCHEMA", name),
            Engine::Redshift => ("REDSHIFT", "DATABASE", name),
            Engine::Files => {
                let url = format!("file://{}", folder.path().display());
                return Self { engine, url, folder, removal: None, made: Mutex::default() };
            }
        };
        let server = provided(&format!("ASSAY_TEST_{variable}"));
        let probe = if variable == "TRINO" { "SELECT max(name) FROM tpch.tiny.nation" } else { "SELECT 'up'" };
        match std::env::var("ASSAY_TEST_REACHED") {
            // A user's account is up already, and `scripts/conformance` counts the tests that used it.
            Ok(path) => {
                let mut reached = std::fs::File::options().create(true).append(true).open(path).unwrap();
                reached.write_all(format!("{:?}\n", std::thread::current().name()).as_bytes()).unwrap();
            }
            Err(_) => drop(eventually(|| query(&server, probe))),
        }
        execute(&server, &format!("CREATE {kind} {place}")).unwrap();
        let mut url = url::Url::parse(&server).unwrap();
        let above =
            url.path().split('/').nth(1).filter(|_| engine == Engine::Snowflake).map(|database| format!("{database}/"));
        url.set_path(&format!("{}{}", above.unwrap_or_default(), place.replace('.', "/")));
        if engine == Engine::Redshift && !query(&server, "SELECT version()").unwrap()[0].contains("Redshift") {
            execute(url.as_str(), &std::fs::read_to_string(repository("tests/data/redshift.sql")).unwrap()).unwrap();
        }
        let removal = std::env::var("ASSAY_TEST_ONLY").is_ok().then(|| (server, format!("DROP {kind} {place}")));
        Self { engine, url: url.into(), folder, removal, made: Mutex::default() }
    }

    /// In the engine's own dialect.
    pub fn execute(&self, sql: &str) {
        execute(&self.url, sql).unwrap();
    }

    pub fn column(&self, sql: &str) -> Vec<String> {
        query(&self.url, sql).unwrap()
    }

    pub fn dialect(&self) -> &'static dyn Dialect {
        Pool::new(&self.url.clone().into(), chrono_tz::UTC, 1, false).unwrap().engine.dialect()
    }

    pub fn follow(&self, source: &Database) {
        let quoted = |name: &str| format!("\"{}\"", name.replace('"', "\"\""));
        for table in source.column("SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'") {
            let columns = source.column(&format!(
                "SELECT attname || '|' || format_type(atttypid, atttypmod) FROM pg_attribute
                 WHERE attrelid = '{}'::regclass AND attnum > 0 ORDER BY attnum",
                quoted(&table).replace('\'', "''")
            ));
            let columns = Vec::from_iter(
                columns.iter().map(|column| column.split_once('|').unwrap()).map(|(a, b)| (a.to_owned(), b.to_owned())),
            );
            let cells = Vec::from_iter(columns.iter().map(|(name, _)| format!("{}::text", quoted(name)))).join(", ");
            let rows = source.column(&format!("SELECT json_build_array({cells})::text FROM {}", quoted(&table)));
            let content = (columns, Vec::from_iter(rows.iter().map(|json| serde_json::from_str(json).unwrap())));
            if self.made.lock().unwrap().insert(table.clone(), content.clone()).as_ref() != Some(&content) {
                if self.engine == Engine::Files { self.write(&table, &content) } else { self.create(&table, &content) }
            }
        }
    }

    /// Snowflake writes plain names in upper case, which this undoes in a message.
    pub fn as_named(&self, text: &str) -> String {
        let made = self.made.lock().unwrap();
        let names = made.iter().flat_map(|(table, (columns, _))| columns.iter().map(|(name, _)| name).chain([table]));
        let words = Vec::from_iter(names.map(|name| regex::escape(&name.to_uppercase()))).join("|");
        regex::Regex::new(&format!(r"\b({words})\b"))
            .unwrap()
            .replace_all(text, |found: &regex::Captures| found[0].to_lowercase())
            .into()
    }

    fn create(&self, table: &str, (columns, rows): &Content) {
        let dialect = self.dialect();
        let is_plain = |name: &str| name.chars().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit() || it == '_');
        let name = |name: &str| {
            dialect.quote(&if self.engine == Engine::Snowflake && is_plain(name) {
                name.to_uppercase()
            } else {
                name.into()
            })
        };
        let cell = |(text, (_, kind)): (&Option<String>, &(String, String))| {
            let text = text.clone().map(|text| match (self.engine, &**kind) {
                (Engine::MySql, "boolean") => u8::from(text == "true").to_string(),
                (Engine::MySql, "timestamp with time zone") => text.replace("+00", ""),
                (Engine::Snowflake, "timestamp with time zone") => text + ":00",
                (Engine::Snowflake, "double precision") => text.replace("Infinity", "inf"),
                (Engine::Trino | Engine::Iceberg, "timestamp with time zone") => text.replace("+00", " UTC"),
                _ => text,
            });
            let literal = text.map_or("NULL".into(), |text| dialect.literal(&text));
            if matches!(self.engine, Engine::Trino | Engine::Iceberg) {
                format!("CAST({literal} AS {})", self.kind(kind))
            } else {
                literal
            }
        };
        let declared =
            Vec::from_iter(columns.iter().map(|(column, kind)| format!("{} {}", name(column), self.kind(kind))));
        self.execute(&format!("DROP TABLE IF EXISTS {}", name(table)));
        self.execute(&format!("CREATE TABLE {} ({})", name(table), declared.join(", ")));
        for rows in rows.chunks(5000) {
            let rows =
                rows.iter().map(|row| format!("({})", Vec::from_iter(row.iter().zip(columns).map(cell)).join(", ")));
            self.execute(&format!("INSERT INTO {} VALUES {}", name(table), Vec::from_iter(rows).join(", ")));
        }
    }

    fn write(&self, table: &str, (columns, rows): &Content) {
        let column = |(index, (name, kind)): (usize, &(String, String))| {
            let texts = StringArray::from_iter(rows.iter().map(|row| row[index].as_ref()));
            let strictly = arrow_cast::CastOptions { safe: false, ..Default::default() };
            (
                name.clone(),
                arrow_cast::cast_with_options(&texts, &self.kind(kind).parse().unwrap(), &strictly).unwrap(),
                true,
            )
        };
        let batch = RecordBatch::try_from_iter_with_nullable(columns.iter().enumerate().map(column)).unwrap();
        write_parquet(&self.folder.path().join(format!("{table}.parquet")), &batch);
    }

    /// MySQL's texts keep the default collation, which is blind to case and accents.
    fn kind(&self, postgres: &str) -> String {
        let (wall, zoned) = ("timestamp(6)", "timestamp(6) with time zone");
        let names = match postgres {
            "text" => ["text", "varchar", "varchar", "text", "varchar(2000)", "Utf8"],
            "numeric" => return self.kind("numeric(30,10)"),
            "timestamp without time zone" => ["datetime(6)", wall, wall, "timestamp_ntz", "timestamp", "Timestamp(ns)"],
            "timestamp with time zone" => [wall, zoned, zoned, "timestamp_tz", "timestamptz", "Timestamp(µs, \"UTC\")"],
            "real" => ["float", "real", "real", "real", "real", "Float32"],
            other if self.engine != Engine::Files => [other; 6],
            "integer" => ["Int32"; 6],
            "bigint" => ["Int64"; 6],
            "double precision" => ["Float64"; 6],
            "date" => ["Date32"; 6],
            "boolean" => ["Boolean"; 6],
            other => return other.replace("numeric", "Decimal128"),
        };
        names[self.engine as usize].replace("numeric", "decimal")
    }
}

impl Drop for Mirror {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.removal.as_ref().map(|(server, sql)| execute(server, sql)) {
            eprintln!("{error}");
        }
    }
}

pub fn write_parquet(path: &std::path::Path, batch: &RecordBatch) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    let file = std::fs::File::create(path).unwrap();
    let mut writer = parquet::arrow::ArrowWriter::try_new(file, Arc::clone(batch.schema_ref()), None).unwrap();
    writer.write(batch).unwrap();
    writer.close().unwrap();
}
