//! The parts of a request, with refusals in the API's own form.

use axum::extract::{self, FromRequest, FromRequestParts, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::store::Window;
use crate::web::problem::{Answer, Problem};

pub const MAX_PAGE_SIZE: usize = 200;

pub struct Id<T = i64>(pub T);
pub struct Query<T>(pub T);
pub struct Body<T>(pub T);
pub struct Paging(pub Window);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Id<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Answer<Self> {
        extract::Path::from_request_parts(parts, state)
            .await
            .map(|path| Self(path.0))
            .map_err(|_| Problem::missing("id"))
    }
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Answer<Self> {
        extract::Query::try_from_uri(&parts.uri)
            .map(|query| Self(query.0))
            .map_err(|refusal| Problem::invalid(refusal.body_text()))
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Paging {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Answer<Self> {
        #[derive(Deserialize)]
        struct Wanted {
            page: Option<u32>,
            size: Option<usize>,
        }
        let Query(Wanted { page, size }) = Query::from_request_parts(parts, state).await?;
        match (page.unwrap_or(1), size.unwrap_or(50)) {
            (page @ 1.., limit @ 1..=MAX_PAGE_SIZE) => Ok(Self(Window { offset: (page as usize - 1) * limit, limit })),
            _ => Err(Problem::invalid(format!("page counts from 1, and size is from 1 to {MAX_PAGE_SIZE}"))),
        }
    }
}

/// It must be declared as JSON, which a form on another site cannot do.
impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Answer<Self> {
        let read = axum::Json::<serde_json::Value>::from_request(request, state).await.map_err(|refusal| match refusal
            .status()
        {
            StatusCode::BAD_REQUEST => Problem::invalid(refusal.body_text()),
            status => Problem(status, refusal.body_text()),
        });
        // serde would also take an array for a struct.
        let object = Some(read?.0)
            .filter(serde_json::Value::is_object)
            .ok_or_else(|| Problem::invalid("the body must be an object"))?;
        serde_json::from_value(object).map(Self).map_err(Problem::invalid)
    }
}
