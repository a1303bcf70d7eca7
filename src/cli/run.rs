//! `assay run`.

use std::collections::HashMap;
use std::time::Duration;

use chrono::Utc;
use futures::{StreamExt, TryStreamExt, stream};
use kube::Api;
use kube::api::{ApiResource, DynamicObject, Patch, PatchParams};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::cluster::{self, Cluster};
use super::output::Format;
use super::running::{exit_for, progress_bar};
use super::selection::{self, Selected};
use super::{Error, Exit, print};
use crate::api::{Kind, Outcome, PASSING, QualityCheck, READY, STALLED, TableValidations, run_request};
use crate::suite::Finding;

#[derive(clap::Args)]
#[command(after_help = "With --wait, the exit codes are those of `assay check`.")]
pub struct Args {
    #[command(flatten)]
    selection: selection::Args,
    /// Run every active check
    #[arg(long)]
    all: bool,
    /// Wait for the results, and print them
    #[arg(long)]
    wait: bool,
    /// How long to wait; what has no result by then is an Error
    #[arg(long, default_value = "30m", value_parser = humantime::parse_duration, value_name = "DURATION")]
    timeout: Duration,
    /// The form of the report
    #[arg(long, short, value_enum, default_value_t)]
    output: Format,
}

pub async fn run(args: Args) -> Result<Exit, Error> {
    if !args.all && !args.selection.is_narrowed() {
        return Err(Error::Usage("say what to run: names, --table, --tag, --selector or --all".into()));
    }
    let cluster = Cluster::connect(&args.selection.cluster).await?;
    let mut selected = args.selection.select(&cluster).await?;
    if let Some(it) = selected.iter().find(|it| it.is_inactive && args.selection.names(it)) {
        return Err(Error::Usage(format!("{} is not active, so it cannot run", it.label())));
    }
    selected.retain(|it| !it.is_inactive);
    if selected.is_empty() {
        return Err(args.selection.nothing(&cluster, "active check"));
    }
    let (request, patch) = run_request(Utc::now());
    stream::iter(&selected).map(|it| ask(it, &patch, &cluster)).buffer_unordered(16).try_collect::<()>().await?;
    if !args.wait {
        return print(String::from_iter(selected.iter().map(|it| format!("{} requested\n", it.label()))))
            .map(|()| Exit::Success);
    }
    let findings = wait(&args, &cluster, &selected, &request).await;
    print(args.output.render(&findings, None)?).map(|()| exit_for(&findings))
}

async fn ask(it: &Selected, patch: &Value, cluster: &Cluster) -> Result<(), Error> {
    let kind = if it.kind == Kind::QualityCheck {
        ApiResource::erase::<QualityCheck>(&())
    } else {
        ApiResource::erase::<TableValidations>(&())
    };
    // Flux undoes what a manager called kubectl has set.
    let params = PatchParams { field_manager: Some("assay-run".into()), ..PatchParams::default() };
    let api = Api::<DynamicObject>::namespaced_with(cluster.client.clone(), &it.namespace, &kind);
    api.patch(&it.name, &params, &Patch::Merge(patch))
        .await
        .map(drop)
        .map_err(|error| cluster::failure(&format!("ask for a run of {}", it.label()), &error))
}

async fn wait(args: &Args, cluster: &Cluster, selected: &[Selected], request: &str) -> Vec<Finding> {
    let (started, progress) =
        (Instant::now(), progress_bar(selected.len() as u64, "{spinner} {pos}/{len} resources {bar:24} {elapsed}"));
    let mut answers = Vec::from_iter(selected.iter().map(|_| Err("the cluster does not answer".to_owned())));
    loop {
        // The API server may be away for a moment.
        if let Ok(listed) = args.selection.list(cluster).await {
            let current: HashMap<_, _> = listed.iter().map(|it| (it.id, it)).collect();
            for (answer, it) in answers.iter_mut().zip(selected).filter(|(answer, _)| answer.is_err()) {
                *answer = current
                    .get(&it.id)
                    .map_or_else(|| Ok(vec![error(it, "it was deleted")]), |now| answer_of(now, it, request));
            }
        }
        progress.set_position(answers.iter().flatten().count() as u64);
        let left = args.timeout.saturating_sub(started.elapsed());
        if left.is_zero() || answers.iter().all(Result::is_ok) {
            break;
        }
        sleep((started.elapsed() / 10).clamp(Duration::from_millis(250), Duration::from_secs(5)).min(left)).await;
    }
    progress.finish_and_clear();
    let late =
        |it, why| vec![error(it, &format!("no result within {}: {why}", humantime::format_duration(args.timeout)))];
    answers.into_iter().zip(selected).flat_map(|(answer, it)| answer.unwrap_or_else(|why| late(it, why))).collect()
}

/// The findings of a run of the current spec that began after the request, or what is still awaited.
fn answer_of(it: &Selected, before: &Selected, request: &str) -> Result<Vec<Finding>, String> {
    let (status, handled) = (&it.status, it.status.last_handled_run_request.as_ref());
    let current =
        |kind| status.condition(kind).filter(|condition| condition.observed_generation == Some(it.generation));
    let ready = current(READY).ok_or("the operator has not seen this spec")?;
    // Someone else's later request serves too.
    let is_answered = handled.is_some_and(|handled| handled == request)
        || handled.is_some() && handled == it.request.as_ref() && it.request != before.request;
    match current(PASSING) {
        _ if current(STALLED).is_some() => Ok(vec![error(it, &format!("its spec is refused: {}", ready.message))]),
        _ if ready.status != "True" => Err(ready.message.clone()),
        Some(passing) if passing.reason == "Inactive" => Ok(vec![error(it, &passing.message)]),
        Some(passing) if is_answered && passing.reason != "Pending" => {
            Ok(status.results.iter().cloned().map(Finding::from).collect())
        }
        _ => Err("its run has not finished".into()),
    }
}

fn error(it: &Selected, message: &str) -> Finding {
    let result = json!({
        "kind": it.kind, "name": it.name, "table": it.table, "rule": "run", "subject": it.name,
        "outcome": Outcome::Error, "severity": "error", "message": message,
    });
    Finding::from(serde_json::from_value::<crate::api::CheckResult>(result).expect("those are a result's fields"))
}
