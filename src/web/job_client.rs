//! A Job's side of the endpoint. Every request can be repeated, and is, until the operator is back.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use reqwest::{Certificate, Client, Method, StatusCode, header};

use super::MAX_REPORT_BYTES;
use crate::controller::job_spec::REPORTING_PATIENCE;
use crate::store::{Assignment, RunId};
use crate::suite::Report;

/// Short, since no work is lost yet, and a network policy in the way should soon be heard of.
const CLAIM_PATIENCE: Duration = Duration::from_mins(2);

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("the run is over, or another Pod has it")]
    Gone,
    #[error("the Pod's token cannot be read")]
    Token(#[from] io::Error),
    #[error("the operator cannot be reached")]
    Network(#[from] reqwest::Error),
    #[error("the operator answered {0}: {1}")]
    Refused(StatusCode, String),
    #[error("the operator speaks another version")]
    Format(#[from] serde_json::Error),
}

pub struct OperatorClient {
    http: Client,
    run_url: String,
    token_file: PathBuf,
}

impl OperatorClient {
    pub fn new(endpoint: &str, certificate: &str, run: &RunId, token_file: PathBuf) -> Result<Self, ClientError> {
        let http = Client::builder()
            .tls_certs_only([Certificate::from_pem(certificate.as_bytes())?])
            .https_only(true)
            .no_proxy()
            .connect_timeout(Duration::from_secs(3))
            .timeout(Duration::from_mins(1))
            .build()?;
        Ok(Self { http, run_url: format!("{endpoint}/v1/runs/{run}"), token_file })
    }

    pub async fn claim(&self) -> Result<Assignment, ClientError> {
        Ok(serde_json::from_slice(&self.send(Method::POST, "claim", Vec::new(), CLAIM_PATIENCE).await?)?)
    }

    /// Waits until no other run has the table.
    pub async fn hold(&self, number: u32) -> Result<(), ClientError> {
        let path = format!("tables/{number}/hold");
        while !serde_json::from_slice::<bool>(&self.send(Method::POST, &path, Vec::new(), REPORTING_PATIENCE).await?)? {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        Ok(())
    }

    pub async fn report(&self, number: u32, mut report: Report) -> Result<(), ClientError> {
        let mut body = serde_json::to_vec(&report)?;
        if body.len() > MAX_REPORT_BYTES {
            tracing::warn!(bytes = body.len(), "the report is too large, and is sent without its samples and SQL");
            for finding in &mut report.findings {
                (finding.samples, finding.sql, finding.result.failing_rows_query) = (Vec::new(), None, None);
            }
            body = serde_json::to_vec(&report)?;
        }
        self.send(Method::PUT, &format!("tables/{number}"), body, REPORTING_PATIENCE).await.map(drop)
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        body: Vec<u8>,
        patience: Duration,
    ) -> Result<Vec<u8>, ClientError> {
        let attempt = || async {
            // The kubelet replaces the token before it expires.
            let token = std::fs::read_to_string(&self.token_file)?;
            let request =
                self.http.request(method.clone(), format!("{}/{path}", self.run_url)).bearer_auth(token.trim());
            let response = request.header(header::CONTENT_TYPE, "application/json").body(body.clone()).send().await?;
            match response.status() {
                status if status.is_success() => Ok(response.bytes().await?.into()),
                StatusCode::GONE => Err(ClientError::Gone),
                status => Err(ClientError::Refused(status, response.text().await?)),
            }
        };
        let deadline = tokio::time::Instant::now() + patience;
        let may_pass = |error: &ClientError| match error {
            ClientError::Network(_) => true,
            ClientError::Refused(status, _) => status.is_server_error(),
            ClientError::Gone | ClientError::Token(_) | ClientError::Format(_) => false,
        };
        let delays =
            ExponentialBuilder::new().with_min_delay(Duration::from_millis(100)).with_max_delay(Duration::from_secs(3));
        attempt
            .retry(delays.without_max_times())
            .when(|error| may_pass(error) && tokio::time::Instant::now() < deadline)
            .notify(|error, _| tracing::warn!(%error, "will try again"))
            .await
    }
}
