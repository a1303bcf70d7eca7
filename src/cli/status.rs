//! `assay status`.

use chrono::Utc;
use serde_json::json;

use super::cluster::Cluster;
use super::output::listing::{Item, Listing};
use super::selection::{self, Selected};
use super::{Error, Exit};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: selection::Args,
    /// Leave out what passes or is inactive
    #[arg(long)]
    failing: bool,
    /// The form of the list
    #[arg(long, short, value_enum, default_value_t)]
    output: Listing,
}

pub async fn run(args: Args) -> Result<Exit, Error> {
    let selected = args.selection.select(&Cluster::connect(&args.selection.cluster).await?).await?;
    let mut items = Vec::from_iter(selected.iter().map(item));
    items.retain(|item| !args.failing || !["Passed", "NoRows", "Inactive"].contains(&&*item.cells[1]));
    let header = ["NAME", "TABLE", "VERDICT", "LAST RUN", "MESSAGE", "NEXT RUN"];
    args.output.print(&header, 1, &items, args.selection.all_namespaces).map(|()| Exit::Success)
}

fn item(it: &Selected) -> Item {
    let (verdict, message) =
        it.status.refusal(it.generation).unwrap_or_else(|| it.status.verdict(it.generation, Utc::now()));
    let time = |at: Option<chrono::DateTime<Utc>>| at.map_or("-".into(), |at| at.format("%F %RZ").to_string());
    let last_run = time(it.status.last_run.as_ref().map(|run| run.finished_at));
    Item {
        name: it.label(),
        namespace: it.namespace.clone(),
        cells: vec![it.table.clone(), verdict.into(), last_run, message.into(), time(it.status.next_run_at)],
        whole: json!({"kind": it.kind, "namespace": it.namespace, "name": it.name, "table": it.table, "verdict": verdict, "message": message, "status": it.status}),
    }
}
