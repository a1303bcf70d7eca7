//! Runs statements in DataFusion, on threads of its own and within a limit of memory.

use std::sync::{Arc, LazyLock, Mutex, PoisonError, Weak};
use std::time::Duration;

use arrow_array::RecordBatch;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use chrono_tz::Tz;
use datafusion::arrow::error::ArrowError;
use datafusion::catalog::{CatalogProvider, MemoryCatalogProvider};
use datafusion::common::JoinType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::prelude::{SQLOptions, SessionConfig, SessionContext};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{self, SelectItem, SetExpr};
use futures::FutureExt;
use futures::future::BoxFuture;
use secrecy::{ExposeSecret, SecretString};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::RwLock;
use tokio::task::JoinSet;

use super::coercion::coerce;
use super::folder::{Folder, Schema};
use super::location::Location;
use super::tables::ROOT;
use crate::formats::FileError;
use crate::plan::Row;
use crate::warehouse::{Answer, Connection, Limit, QueryError, Reply, Session};

const SETTINGS: [(&str, &str); 9] = [
    ("datafusion.sql_parser.dialect", "postgresql"),
    ("datafusion.sql_parser.parse_float_as_decimal", "true"),
    ("datafusion.execution.listing_table_ignore_subdirectory", "false"),
    // Nanoseconds end in the year 2262.
    ("datafusion.execution.parquet.coerce_int96", "us"),
    // No verdict rests on what a writer says about its rows: most leave NaN out of the greatest value.
    ("datafusion.execution.collect_statistics", "false"),
    ("datafusion.execution.parquet.pruning", "false"),
    ("datafusion.execution.parquet.enable_page_index", "false"),
    ("datafusion.execution.parquet.bloom_filter_on_read", "false"),
    ("datafusion.optimizer.enable_dynamic_filter_pushdown", "false"),
];
/// What a process may use unless `ASSAY_MEMORY_LIMIT` gives its bytes. Statements get half.
const MEMORY_LIMIT: usize = 2 << 30;
/// With less than this for each, partitions would do little but spill.
const PARTITION_BYTES: usize = 100 << 20;

/// Planning recurses as deeply as an expression is nested.
static THREADS: LazyLock<std::io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().thread_stack_size(64 << 20).enable_all().build());
/// The connections to one folder share its tables and its memory.
static OPEN: Mutex<Vec<(SecretString, Tz, Weak<SessionContext>)>> = Mutex::new(Vec::new());

struct Driver(Arc<SessionContext>, Tz);

pub fn connect(session: &Session) -> Result<Box<dyn Connection>, QueryError> {
    let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
    open.retain(|(.., context)| context.strong_count() > 0);
    let same =
        open.iter().find(|(url, zone, _)| url.expose_secret() == session.url.expose_secret() && *zone == session.zone);
    if let Some(context) = same.and_then(|(.., context)| context.upgrade()) {
        return Ok(Box::new(Driver(context, session.zone)));
    }
    let context = Arc::new(context(Location::new(&session.url)?, session.zone).map_err(classify)?);
    open.push((session.url.clone(), session.zone, Arc::downgrade(&context)));
    Ok(Box::new(Driver(context, session.zone)))
}

fn context(location: Location, zone: Tz) -> Result<SessionContext> {
    let memory =
        std::env::var("ASSAY_MEMORY_LIMIT").ok().and_then(|bytes| bytes.parse().ok()).unwrap_or(MEMORY_LIMIT) / 2;
    let mut config = SessionConfig::new();
    for (key, value) in SETTINGS.into_iter().chain([("datafusion.execution.time_zone", zone.name())]) {
        config.options_mut().set(key, value)?;
    }
    // With one, there would be no merge join.
    let partitions = config.target_partitions().min(memory / PARTITION_BYTES).max(2);
    let config =
        config.with_target_partitions(partitions).with_sort_spill_reservation_bytes((memory / 32).min(10 << 20));
    let runtime = RuntimeEnvBuilder::new()
        .with_memory_pool(Arc::new(FairSpillPool::new(memory)))
        .with_object_list_cache_limit(0)
        .build_arc()?;
    let root = datafusion::execution::object_store::ObjectStoreUrl::parse(ROOT)?;
    runtime.register_object_store(root.as_ref(), location.store.clone());

    // The folder's state has a catalog of its own, or the two would keep one another alive.
    let [context, inner] = [(); 2].map(|()| SessionContext::new_with_config_rt(config.clone(), runtime.clone()));
    let (folder, catalog) = (Arc::new(Folder::new(location, zone, inner.state())), MemoryCatalogProvider::new());
    catalog.register_schema("public", Arc::new(Schema::Tables(folder.clone())))?;
    catalog.register_schema("columns", Arc::new(Schema::Columns(folder.clone())))?;
    catalog.register_schema("folder", Arc::new(Schema::Listing(folder)))?;
    context.register_catalog("datafusion", Arc::new(catalog));
    Ok(context)
}

impl Connection for Driver {
    fn query<'a>(&'a mut self, sql: &'a str, limit: &'a Limit) -> Reply<'a, Answer> {
        let (context, zone, sql) = (self.0.clone(), self.1, sql.to_owned());
        let work = async move { run_within_memory(&context, zone, &sql).await };
        limit
            .enforce(async {
                let threads = THREADS.as_ref().map_err(|cause| QueryError::Unreachable(cause.to_string()))?;
                // Dropping the set ends the statement.
                let mut running = JoinSet::new();
                running.spawn_on(work, threads.handle());
                let done = running.join_next().await.and_then(Result::ok);
                let rows = done.unwrap_or_else(|| Err(DataFusionError::Internal("the engine broke down".into())));
                Ok(Answer { rows: rows.map_err(classify)?, affected: 0 })
            })
            .boxed()
    }

    fn close(self: Box<Self>) -> BoxFuture<'static, ()> {
        async {}.boxed()
    }
}

/// A hash join cannot spill to disk. A merge join can, if no other statement holds the memory.
async fn run_within_memory(context: &SessionContext, zone: Tz, sql: &str) -> Result<Vec<Row>> {
    static MEMORY: RwLock<()> = RwLock::const_new(());
    let shared = MEMORY.read().await;
    match run(context, zone, sql, true).await {
        Err(error) if matches!(error.find_root(), DataFusionError::ResourcesExhausted(_)) => drop(shared),
        done => return done,
    }
    let _alone = MEMORY.write().await;
    // The tasks of a statement that has ended let go a moment later.
    while context.runtime_env().memory_pool.reserved() > 0 {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    run(context, zone, sql, false).await
}

async fn run(context: &SessionContext, zone: Tz, sql: &str, may_hash: bool) -> Result<Vec<Row>> {
    let mut state = context.state();
    state.config_mut().options_mut().optimizer.prefer_hash_join = may_hash;
    let mut statement = state.sql_to_statement(sql, &state.config_options().sql_parser.dialect)?;
    name_items(&mut statement);
    let plan = state.statement_to_plan(statement).await?;
    SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).with_allow_statements(false).verify_plan(&plan)?;
    let plan = coerce(plan, state.config_options(), zone)?;
    let plan = state.create_physical_plan(&plan).await?.transform_up(hash_the_subquery)?.data;
    let batches = datafusion::physical_plan::collect(plan, state.task_ctx()).await?;
    Ok(batches.iter().map(rows).collect::<Result<Vec<_>>>()?.concat())
}

/// With no statistics, DataFusion would hash the checked table, which is seldom the smaller side.
fn hash_the_subquery(step: Arc<dyn ExecutionPlan>) -> Result<Transformed<Arc<dyn ExecutionPlan>>> {
    let is_a_lookup = |join: &&HashJoinExec| {
        matches!(join.join_type(), JoinType::LeftAnti | JoinType::LeftSemi)
            && *join.partition_mode() == PartitionMode::Partitioned
            && !join.null_aware
    };
    match step.downcast_ref::<HashJoinExec>().filter(is_a_lookup) {
        Some(join) => join.swap_inputs(PartitionMode::Partitioned).map(Transformed::yes),
        None => Ok(Transformed::no(step)),
    }
}

/// DataFusion refuses two items that are written alike.
fn name_items(statement: &mut Statement) {
    if let Statement::Statement(statement) = statement
        && let ast::Statement::Query(query) = &mut **statement
        && let SetExpr::Select(select) = &mut *query.body
    {
        for (index, item) in select.projection.iter_mut().enumerate() {
            if let SelectItem::UnnamedExpr(expr) = item {
                *item =
                    SelectItem::ExprWithAlias { expr: expr.clone(), alias: format!("assay_{index}").as_str().into() };
            }
        }
    }
}

fn rows(batch: &RecordBatch) -> Result<Vec<Row>> {
    let (options, mut rows) = (FormatOptions::new().with_display_error(false), vec![Row::new(); batch.num_rows()]);
    for array in batch.columns() {
        let (formatter, nulls) = (ArrayFormatter::try_new(array, &options)?, array.logical_nulls());
        for (index, row) in rows.iter_mut().enumerate() {
            let is_value = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(index));
            row.push(is_value.then(|| formatter.value(index).try_to_string()).transpose()?);
        }
    }
    Ok(rows)
}

/// The summary goes by the kind of error, since its text may quote a row.
fn classify(error: DataFusionError) -> QueryError {
    const DAMAGED: &str = "a Parquet file that is damaged";
    let mut causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
    if let Some(cause) = causes.clone().find_map(|cause| cause.downcast_ref::<FileError>()) {
        return QueryError::Unfit(cause.to_string());
    }
    if let Some(cause) = causes.find_map(|cause| cause.downcast_ref::<object_store::Error>()) {
        return match cause {
            object_store::Error::NotFound { .. } if !of_store(cause).ends_with("NoSuchBucket") => {
                QueryError::Interrupted("a file is gone".into())
            }
            // A refusal may quote the request's token.
            _ => QueryError::Unreachable(of_store(cause)),
        };
    }
    let summary = match error.find_root() {
        DataFusionError::ResourcesExhausted(_) => "a lack of memory; raise the Job's limit, or ASSAY_MEMORY_LIMIT",
        DataFusionError::ParquetError(_) => DAMAGED,
        DataFusionError::ArrowError(cause, _) if matches!(**cause, ArrowError::ParquetError(_)) => DAMAGED,
        DataFusionError::IoError(_) => "a lack of disk, or a file that cannot be read",
        _ => "a value that it cannot handle",
    };
    QueryError::Refused { summary: summary.into(), detail: error.find_root().message().into(), row: None }
}

fn of_store(error: &object_store::Error) -> String {
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |cause| cause.source());
    let innermost = causes.last().map(ToString::to_string).unwrap_or_default();
    match innermost.split_once("<Code>").and_then(|(_, rest)| rest.split_once('<')) {
        Some((code, _)) => format!("the S3 server answered {code}"),
        None => innermost,
    }
}
