//! A warehouse that is spoken to over HTTP, which may be busy or briefly away.

use std::time::Duration;

use reqwest::header::{self, HeaderMap, HeaderValue};
use reqwest::{Certificate, Client, RequestBuilder, StatusCode, redirect};
use tokio::time::{Instant, sleep};
use url::Url;

use super::QueryError;
use super::address::{bad_parameter, root_certificates};

/// How long a server may be busy, away or starting.
pub const PATIENCE: Duration = Duration::from_secs(60);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// Neither server holds a request for more than a few seconds.
const SILENCE: Duration = Duration::from_secs(15);

pub struct Server {
    pub client: Client,
    /// With no credentials and no path.
    origin: Url,
    pub has_answered: bool,
}

pub fn roots(path: &str) -> Result<Vec<Certificate>, QueryError> {
    Certificate::from_pem_bundle(&root_certificates(path)?).map_err(bad_parameter)
}

impl Server {
    /// With no `roots`, the system's are trusted. Each request carries the headers that have a value.
    pub fn new(
        origin: &str,
        roots: Vec<Certificate>,
        headers: &[(&'static str, Option<String>)],
    ) -> Result<Self, QueryError> {
        let mut sent = HeaderMap::new();
        for (name, text) in headers.iter().filter_map(|(name, text)| Some((*name, text.as_ref()?))) {
            let mut value = HeaderValue::try_from(text).map_err(|_| bad_parameter("it holds a control character"))?;
            value.set_sensitive(true);
            sent.insert(name, value);
        }
        let client = Client::builder()
            .no_proxy()
            .redirect(redirect::Policy::none())
            .connect_timeout(SILENCE)
            .read_timeout(SILENCE)
            .user_agent(concat!("assay/", env!("CARGO_PKG_VERSION")))
            .default_headers(sent);
        // Reading the system's certificates takes longer than a small check.
        let client =
            if roots.is_empty() && origin.starts_with("https") { client } else { client.tls_certs_only(roots) };
        Ok(Self {
            client: client.build().map_err(bad_parameter)?,
            origin: origin.parse().map_err(bad_parameter)?,
            has_answered: false,
        })
    }

    /// On this server whatever host it names, so that the credentials go nowhere else.
    pub fn at(&self, path: &str) -> Url {
        let mut url = self.origin.clone();
        url.set_path(path);
        url
    }

    /// Gives the first answer that is not a call to try again, or the last that is. `request` is told whether one has
    /// been sent before.
    pub async fn send(
        &mut self,
        request: impl Fn(&Client, bool) -> RequestBuilder,
    ) -> Result<(StatusCode, Vec<u8>), String> {
        let (started, mut pause) = (Instant::now(), FIRST_PAUSE);
        loop {
            let attempt = async {
                let reply = request(&self.client, pause > FIRST_PAUSE).send().await?;
                let seconds =
                    reply.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse::<u32>().ok());
                Ok::<_, reqwest::Error>((reply.status(), seconds, Vec::from(reply.bytes().await?)))
            };
            let (outcome, asked, is_final) = match attempt.await {
                Ok((status, seconds, body)) => {
                    self.has_answered = true;
                    let may_pass =
                        matches!(status.as_u16(), 429 | 502..=504) || status == StatusCode::OK && body.is_empty();
                    (Ok((status, body)), seconds, !may_pass)
                }
                // A wrong address or certificate is told at once.
                Err(error) => {
                    (Err(cause_of(&error)), None, !self.has_answered && (error.is_connect() || error.is_timeout()))
                }
            };
            let wait = asked.map_or(pause, |seconds| pause.max(Duration::from_secs(seconds.into())));
            if is_final || started.elapsed() + wait > PATIENCE {
                return outcome;
            }
            sleep(wait).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    pub fn lost(&self, cause: &str, has_started: bool) -> QueryError {
        let (host, port) =
            (self.origin.host_str().unwrap_or_default(), self.origin.port_or_known_default().unwrap_or_default());
        let cause = format!("{host}:{port}: {cause}");
        if has_started { QueryError::Interrupted(cause) } else { QueryError::Unreachable(cause) }
    }
}

/// The innermost, which does not quote the URL.
fn cause_of(error: &reqwest::Error) -> String {
    let causes = std::iter::successors(std::error::Error::source(error), |cause| cause.source());
    causes.last().map_or("the request failed".into(), ToString::to_string)
}
