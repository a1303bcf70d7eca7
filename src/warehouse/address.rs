//! Reads a server's URL so that no piece of its password can end up in a message.

use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::QueryError;

pub fn parse(url: &SecretString) -> Result<Url, QueryError> {
    const ESCAPE: &str = "percent-encode any of / ? # @ in the password";
    let refused = |cause: String| QueryError::Unreachable(format!("the URL is {cause}"));
    let url = Url::parse(url.expose_secret()).map_err(|cause| refused(format!("malformed ({cause}); {ESCAPE}")))?;
    // Else a piece of the password would be taken for the port or the database, and be quoted in an error.
    let after_host = if url.path().is_empty() { url.query().unwrap_or_default() } else { url.path() };
    if after_host.contains('@') || url.fragment().is_some() || url.query_pairs().any(|(key, _)| key.contains('@')) {
        return Err(refused(format!("ambiguous; {ESCAPE}")));
    }
    // An error would quote these back.
    let values = url
        .query_pairs()
        .filter(|(key, _)| !["password", "accessToken", "privateKeyPassword", "sessionToken"].contains(&&**key))
        .map(|(_, name)| name.into_owned());
    let mut names = values.chain([url.username(), url.path()].map(decoded)).map(|name| name.to_lowercase());
    if names.any(|name| name.contains("password=") || name.contains("token=")) {
        return Err(refused("ambiguous; start its parameters with ? and join them with &".into()));
    }
    Ok(url)
}

pub fn decoded(part: &str) -> String {
    percent_encoding::percent_decode_str(part).decode_utf8_lossy().into()
}

/// Unlike in a form, a plus sign stands for itself: tokens have them.
pub fn parameters(url: &Url) -> impl Iterator<Item = (String, String)> {
    let pairs = url.query().into_iter().flat_map(|query| query.split('&')).filter(|pair| !pair.is_empty());
    pairs.map(|pair| pair.split_once('=').unwrap_or((pair, ""))).map(|(key, value)| (decoded(key), decoded(value)))
}

pub fn bad_parameter(cause: impl std::fmt::Display) -> QueryError {
    QueryError::Unreachable(format!("the URL has a bad parameter: {cause}"))
}

/// The file that `sslrootcert` names.
pub fn root_certificates(path: &str) -> Result<Vec<u8>, QueryError> {
    std::fs::read(path).map_err(|cause| bad_parameter(format!("sslrootcert: {cause}")))
}

/// A failure of one of sqlx's drivers to connect.
pub fn unreachable(host: &str, port: u16, error: &sqlx::Error) -> QueryError {
    QueryError::Unreachable(match error {
        sqlx::Error::Database(refusal) => format!("{host}:{port} answered: {}", refusal.message()),
        sqlx::Error::Io(cause) => format!("{host}:{port}: {cause}"),
        other => format!("{host}:{port}: {other}"),
    })
}
