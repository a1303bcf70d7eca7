//! The folder that a URL names, and how its files are written.

use std::sync::Arc;
use std::time::Duration;

use clap::ValueEnum;
use object_store::aws::AmazonS3Builder;
use object_store::local::LocalFileSystem;
use object_store::prefix::PrefixStore;
use object_store::{Certificate, ClientOptions, ObjectStore, RetryConfig};
use secrecy::SecretString;

use crate::formats::notation::{DateOrder, DecimalMark, Notation};
use crate::warehouse::QueryError;
use crate::warehouse::address::{self, bad_parameter, decoded};

#[derive(Debug)]
pub struct Location {
    /// Its root is the folder.
    pub store: Arc<dyn ObjectStore>,
    pub notation: Notation,
    /// The columns that are text, whatever they look like.
    pub text: Vec<String>,
    /// What stands for NULL, beside an empty cell.
    pub null: Option<String>,
}

impl Location {
    pub fn new(url: &SecretString) -> Result<Self, QueryError> {
        let url = address::parse(url)?;
        let (mut notation, mut text, mut null) = (Notation::default(), Vec::new(), None);
        // A whole file is one answer, so only silence is limited.
        let mut client = ClientOptions::new().with_timeout_disabled().with_read_timeout(Duration::from_secs(30));
        let mut s3 = if url.password().is_some() { AmazonS3Builder::new() } else { AmazonS3Builder::from_env() };
        for (key, value) in address::parameters(&url) {
            match (&*key, url.scheme()) {
                ("dateOrder", _) => {
                    notation.date_order = Some(DateOrder::from_str(&value, true).map_err(bad_parameter)?)
                }
                ("decimalMark", _) => {
                    notation.decimal_mark = Some(DecimalMark::from_str(&value, true).map_err(bad_parameter)?)
                }
                ("text", _) => text.extend(value.split(',').map(|name| name.trim().to_lowercase())),
                ("null", _) => null = Some(value.to_string()),
                ("region", "s3") => s3 = s3.with_region(value),
                ("sessionToken", "s3") => s3 = s3.with_token(value),
                ("anonymous", "s3") => s3 = s3.with_skip_signature(value == "true"),
                ("endpoint", "s3") => {
                    client = client.with_allow_http(value.starts_with("http://"));
                    s3 = s3.with_endpoint(value);
                }
                ("sslrootcert", "s3") => {
                    let pem = address::root_certificates(&value)?;
                    let roots = Certificate::from_pem_bundle(&pem).map_err(bad_parameter)?;
                    client = roots.into_iter().fold(client, ClientOptions::with_root_certificate);
                }
                _ => {
                    return Err(bad_parameter(
                        "there are dateOrder, decimalMark, text and null, and for s3 region, endpoint, sslrootcert, sessionToken and anonymous",
                    ));
                }
            }
        }

        let unusable = |cause: &dyn std::fmt::Display| QueryError::Unreachable(cause.to_string());
        let store: Arc<dyn ObjectStore> = if url.scheme() == "file" {
            let folder = url.to_file_path().map_err(|()| unusable(&"write file:///folder, with three slashes"))?;
            std::fs::read_dir(&folder).map_err(|cause| unusable(&format!("{}: {cause}", folder.display())))?;
            Arc::new(LocalFileSystem::new_with_prefix(folder).map_err(|cause| unusable(&cause))?)
        } else {
            if let Some(secret) = url.password() {
                s3 = s3.with_access_key_id(decoded(url.username())).with_secret_access_key(decoded(secret));
            }
            let retries = RetryConfig { max_retries: 6, ..RetryConfig::default() };
            let bucket =
                s3.with_bucket_name(url.host_str().unwrap_or_default()).with_client_options(client).with_retry(retries);
            let prefix = object_store::path::Path::from_url_path(url.path()).map_err(|cause| unusable(&cause))?;
            Arc::new(PrefixStore::new(bucket.build().map_err(|cause| unusable(&cause))?, prefix))
        };
        Ok(Self { store, notation, text, null })
    }
}
