//! `assay anomalies`.

use std::collections::HashMap;

use axum::http::{Method, header};
use serde_json::{Value, json};
use tower::BoxError;

use super::cluster::Cluster;
use super::link::Link;
use super::output::listing::{Item, Listing};
use super::selection::{self, Selected};
use super::{Error, Exit};
use crate::store::AnomalyStatus;

const PAGE_SIZE: usize = 200;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("triage").multiple(true).requires("id"))]
pub struct Args {
    #[command(flatten)]
    selection: selection::Args,
    /// Only those with this status; by default Active and Acknowledged
    #[arg(long, value_parser = status)]
    status: Vec<AnomalyStatus>,
    /// Only this anomaly; may be repeated
    #[arg(long)]
    id: Vec<i64>,
    /// Give those of --id this status
    #[arg(long, group = "triage", value_name = "STATUS", value_parser = status)]
    set_status: Option<AnomalyStatus>,
    /// Assign those of --id; an empty name is nobody
    #[arg(long, group = "triage", value_name = "NAME")]
    assign: Option<String>,
    /// The operator's Service
    #[arg(long, default_value = "assay/assay", value_name = "NAMESPACE/NAME")]
    service: String,
    /// The form of the list; json and yaml have the sampled rows, for an Author
    #[arg(long, short, value_enum, default_value_t)]
    output: Listing,
}

fn status(text: &str) -> Result<AnomalyStatus, String> {
    let known = AnomalyStatus::ALL.into_iter().find(|status| format!("{status:?}").eq_ignore_ascii_case(text));
    known.ok_or(format!("it is one of {:?}", AnomalyStatus::ALL))
}

pub async fn run(args: Args) -> Result<Exit, Error> {
    let (cluster, (namespace, service)) = (
        Cluster::connect(&args.selection.cluster).await?,
        args.service.split_once('/').unwrap_or(("assay", &args.service)),
    );
    let (selected, link) = (
        args.selection.select(&cluster).await?,
        Link::open(args.selection.cluster.config().await?, namespace, service).await?,
    );
    let mut change = json!({});
    args.set_status.iter().for_each(|status| change["status"] = json!(status));
    args.assign.iter().for_each(|name| change["assignee_id"] = json!(Some(name).filter(|name| !name.is_empty())));
    let owners: HashMap<_, _> = selected.iter().map(|it| (it.id, it)).collect();
    let owner = |anomaly: &Value| {
        owners.get(&anomaly["quality_check_id"].as_i64().or(anomaly["table_validation_id"].as_i64())?).copied()
    };
    let mut anomalies = Vec::new();
    for id in &args.id {
        let anomaly = call(&link, &format!("/{id}"), None).await?;
        owner(&anomaly).ok_or_else(|| args.selection.nothing(&cluster, &format!("anomaly {id}")))?;
        anomalies.push(anomaly);
    }
    for (id, anomaly) in args.id.iter().zip(&mut anomalies).filter(|_| change != json!({})) {
        *anomaly = call(&link, &format!("/{id}"), Some(&change)).await?;
    }
    let open = Vec::from_iter(AnomalyStatus::ALL.into_iter().filter(|status| status.is_open()));
    for status in if args.status.is_empty() { &open } else { &args.status }.iter().filter(|_| args.id.is_empty()) {
        let namespace = if args.selection.all_namespaces { "" } else { &cluster.namespace };
        for page in 1.. {
            let mut listed =
                call(&link, &format!("?status={status:?}&namespace={namespace}&size={PAGE_SIZE}&page={page}"), None)
                    .await?;
            let items = listed["items"].as_array_mut().map(std::mem::take).unwrap_or_default();
            // A page lacks the anomalies of a resource that was just deleted.
            let is_last = listed["total"].as_u64().is_none_or(|total| (page * PAGE_SIZE) as u64 >= total);
            anomalies.extend(items);
            if is_last {
                break;
            }
        }
    }
    let items = anomalies.into_iter().filter_map(|it| Some(item(owner(&it)?, it)));
    let header = ["ID", "CHECK", "TYPE", "STATUS", "ASSIGNEE", "MESSAGE", "FIRST SEEN", "LAST SEEN"];
    args.output.print(&header, 2, &Vec::from_iter(items), args.selection.all_namespaces).map(|()| Exit::Success)
}

fn item(owner: &Selected, anomaly: Value) -> Item {
    let text = |key: &str| match &anomaly[key] {
        Value::Null => "-".into(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let cells = ["type", "status", "assignee_id", "message", "first_seen_at", "last_seen_at"].map(text);
    let cells = [owner.label()].into_iter().chain(cells).collect();
    Item { name: text("id"), namespace: text("namespace"), cells, whole: anomaly }
}

async fn call(link: &Link, path: &str, change: Option<&Value>) -> Result<Value, Error> {
    let send = async {
        let request = link
            .request(if change.is_some() { Method::PUT } else { Method::GET }, &format!("/api/anomalies{path}"))
            .await?;
        let body = change.map(Value::to_string).unwrap_or_default().into_bytes();
        let (reply, body) = link
            .client
            .send(request.header(header::CONTENT_TYPE, "application/json").body(body.into())?)
            .await?
            .into_parts();
        Ok::<_, BoxError>((reply.status, serde_json::from_slice::<Value>(&body.collect_bytes().await?)?))
    };
    match send.await.map_err(|cause| Error::fatal("ask the operator", &*cause))? {
        (status, body) if status.is_success() => Ok(body),
        (status, body) => {
            let refusal = format!("the operator answered {status}: {}", body["detail"].as_str().unwrap_or_default());
            Err(if status.is_client_error() { Error::Usage(refusal) } else { Error::Fatal(refusal) })
        }
    }
}
