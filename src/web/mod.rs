//! What the operator serves: the dashboard, the REST API and probes in plain HTTP, and the Jobs' endpoint over TLS.
//! Also that endpoint's client.

mod actions;
mod api;
mod caller;
mod dashboard;
mod identity;
mod inventory;
mod job_client;
mod job_endpoint;
mod probes;
mod problem;
mod sessions;
mod tls;

use std::io;
use std::sync::Arc;

use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

pub use self::caller::FORWARDED_TOKEN;
pub use self::job_client::{ClientError, OperatorClient};
pub use self::tls::{TlsError, TlsListener, self_signed};
use crate::controller::Operator;

/// The most that one table's report may weigh.
const MAX_REPORT_BYTES: usize = 32 << 20;

/// The most that a person's request may weigh.
const MAX_BODY_BYTES: usize = 1 << 20;

/// What the dashboard and the REST API share.
struct Site {
    operator: Arc<Operator>,
    /// It has no identity of its own. Each request carries its caller's token.
    kubernetes: kube::Client,
    sessions: sessions::Sessions,
}

/// Serves until `stop`, and then finishes the requests in progress.
pub async fn serve(
    operator: Arc<Operator>,
    anonymous: kube::Client,
    plain: TcpListener,
    tls: TlsListener,
    stop: CancellationToken,
) -> io::Result<()> {
    let site = Arc::new(Site { operator: operator.clone(), kubernetes: anonymous, sessions: Default::default() });
    let pages = dashboard::routes()
        .nest("/api", api::routes())
        .merge(probes::routes())
        .with_state(site)
        .layer(axum::extract::DefaultBodyLimit::max(MAX_BODY_BYTES));
    let plain = axum::serve::ListenerExt::tap_io(plain, |connection| _ = connection.set_nodelay(true));
    let pages = axum::serve(plain, pages);
    let jobs = axum::serve(tls, job_endpoint::routes(operator));
    let stopped = || stop.clone().cancelled_owned();
    tokio::try_join!(pages.with_graceful_shutdown(stopped()), jobs.with_graceful_shutdown(stopped())).map(drop)
}
