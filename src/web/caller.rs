//! Whoever sent a request. The API server says who they are and what they may do, and writes go to it with their token.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method, Request, StatusCode, Uri, header};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use super::Site;
use super::problem::{Answer, Problem};
use super::sessions::{Right, Session};
use crate::api::{GROUP, Warehouse};
use crate::controller::{Cache, Observed, Operator, Watched};
use crate::store::digest;

/// Where an OIDC proxy puts the token, if not in `Authorization`.
pub const FORWARDED_TOKEN: &str = "x-forwarded-access-token";
const TIMEOUT: Duration = Duration::from_secs(15);

pub struct Caller {
    site: Arc<Site>,
    authorization: HeaderValue,
    session: Arc<Session>,
}

pub fn token_in(headers: &HeaderMap) -> Option<&str> {
    let text = |name| headers.get(name)?.to_str().ok();
    let bearer = text(header::AUTHORIZATION.as_str())
        .and_then(|value| value.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    bearer.map(|(_, token)| token).or_else(|| text(FORWARDED_TOKEN))
}

/// The REST API takes no cookie, so no other site can borrow a browser's.
impl FromRequestParts<Arc<Site>> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, site: &Arc<Site>) -> Answer<Self> {
        Self::of(token_in(&parts.headers).unwrap_or_default(), site).await?.asking(&parts.uri)
    }
}

async fn send(
    site: &Site,
    authorization: &HeaderValue,
    method: Method,
    path: &str,
    body: Option<&Value>,
) -> Answer<Value> {
    let media = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
    let request = Request::builder()
        .method(method)
        .uri(path)
        .header(header::AUTHORIZATION, authorization)
        .header(header::CONTENT_TYPE, media);
    let request =
        request.body(body.map(Value::to_string).unwrap_or_default().into_bytes()).map_err(Problem::invalid)?;
    let late = |_| Problem(StatusCode::SERVICE_UNAVAILABLE, "the API server does not answer".into());
    Ok(tokio::time::timeout(TIMEOUT, site.kubernetes.request(request)).await.map_err(late)??)
}

impl Caller {
    pub(super) async fn of(token: &str, site: &Arc<Site>) -> Answer<Self> {
        // With no token, the API server would answer for the anonymous user.
        let token =
            Some(token.trim()).filter(|token| !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()));
        let token = token.ok_or_else(Problem::unauthenticated)?;
        let mut authorization =
            HeaderValue::try_from(format!("Bearer {token}")).map_err(|_| Problem::unauthenticated())?;
        authorization.set_sensitive(true);
        let session = match site.sessions.resume(&digest(token))? {
            Some(session) => session,
            None => {
                let (path, review) =
                    ("/apis/authentication.k8s.io/v1/selfsubjectreviews", json!({"kind": "SelfSubjectReview"}));
                let review = send(site, &authorization, Method::POST, path, Some(&review)).await?;
                site.sessions
                    .start(digest(token), review["status"]["userInfo"]["username"].as_str().unwrap_or_default().into())
            }
        };
        match site.operator.is_synced() {
            true => Ok(Self { site: site.clone(), authorization, session }),
            false => Err(Problem(StatusCode::SERVICE_UNAVAILABLE, "the operator is starting".into())),
        }
    }

    /// PostgreSQL takes no NUL, not even to compare it.
    pub(super) fn asking(self, address: &Uri) -> Answer<Self> {
        match address.query().is_some_and(|query| query.contains("%00")) {
            true => Err(Problem::invalid("the query holds a NUL character")),
            false => Ok(self),
        }
    }

    pub fn operator(&self) -> &Operator {
        &self.site.operator
    }

    pub fn username(&self) -> &str {
        &self.session.username
    }

    /// An empty namespace or name means all.
    pub async fn may<K: Watched>(&self, verb: &'static str, namespace: &str, name: &str) -> Answer<bool> {
        let right = (verb, K::plural(&()).into_owned(), namespace.to_owned(), name.to_owned());
        let attributes =
            json!({"group": GROUP, "verb": verb, "resource": right.1, "namespace": namespace, "name": name});
        self.review(right, json!({"resourceAttributes": attributes})).await
    }

    pub async fn must_get_path(&self, path: &str) -> Answer<()> {
        let (right, attributes) =
            (("get", path.into(), String::new(), String::new()), json!({"verb": "get", "path": path}));
        let refusal =
            || Problem(StatusCode::FORBIDDEN, format!("this needs the verb get on the non-resource URL {path}"));
        self.review(right, json!({"nonResourceAttributes": attributes})).await?.then_some(()).ok_or_else(refusal)
    }

    async fn review(&self, right: Right, spec: Value) -> Answer<bool> {
        if let Some(known) = self.session.knows(&right) {
            return Ok(known);
        }
        let review = json!({"kind": "SelfSubjectAccessReview", "spec": spec});
        let review = send(
            &self.site,
            &self.authorization,
            Method::POST,
            "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
            Some(&review),
        )
        .await?;
        let is_granted = review["status"]["allowed"] == true;
        self.session.learn(right, is_granted);
        Ok(is_granted)
    }

    /// The refusal names neither the namespace nor the object.
    pub async fn must<K: Watched>(&self, verb: &'static str, namespace: &str, name: &str) -> Answer<()> {
        let refusal =
            || Problem(StatusCode::FORBIDDEN, format!("this needs the verb {verb} on {} there", K::plural(&())));
        self.may::<K>(verb, namespace, name).await?.then_some(()).ok_or_else(refusal)
    }

    /// Authors triage anomalies and see sampled rows.
    pub async fn is_author(&self, namespace: &str, warehouse: &str) -> Answer<bool> {
        self.may::<Warehouse>("author", namespace, warehouse).await
    }

    /// Those of `namespaces` in which the caller may list the kind, or `None` if that is all of the cluster's.
    pub async fn listable<K: Watched>(&self, namespaces: BTreeSet<String>) -> Answer<Option<BTreeSet<String>>> {
        if self.may::<K>("list", "", "").await? {
            return Ok(None);
        }
        let asked = stream::iter(namespaces)
            .map(async |namespace| Ok(self.may::<K>("list", &namespace, "").await?.then_some(namespace)));
        let granted: Answer<Vec<_>> = asked.buffer_unordered(16).try_collect().await;
        Ok(Some(granted?.into_iter().flatten().collect()))
    }

    /// By namespace and name.
    pub async fn list<K: Watched>(&self, cache: &Cache<K>) -> Answer<Vec<Arc<Observed<K>>>> {
        let mut all = cache.all();
        let namespaces: BTreeSet<_> = all.iter().map(|object| object.namespace()).collect();
        let namespaces = namespaces.into_iter().map(String::from).collect();
        if let Some(granted) = self.listable::<K>(namespaces).await? {
            all.retain(|object| granted.contains(object.namespace()));
        }
        all.sort_unstable_by(|a, b| (a.namespace(), a.name()).cmp(&(b.namespace(), b.name())));
        Ok(all)
    }

    pub async fn find<K: Watched>(&self, cache: &Cache<K>, id: i64) -> Answer<Arc<Observed<K>>> {
        let object = cache
            .all()
            .into_iter()
            .find(|object| object.public_id() == id)
            .ok_or_else(|| Problem::missing(&K::kind(&())))?;
        self.must::<K>("get", object.namespace(), object.name()).await.map(|()| object)
    }

    /// A request about one object, or with no name about its kind.
    pub async fn request<K: Watched>(
        &self,
        method: Method,
        namespace: &str,
        name: &str,
        body: Option<&Value>,
    ) -> Answer<Value> {
        let options = if body.is_some() { "?fieldManager=assay-api&fieldValidation=Strict" } else { "" };
        let path = format!("{}/{name}", K::url_path(&(), Some(namespace)));
        send(&self.site, &self.authorization, method, &format!("{}{options}", path.trim_end_matches('/')), body).await
    }
}
