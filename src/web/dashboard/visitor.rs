//! Who is looking at a page, and proof that a form came from one.

use std::sync::Arc;

use axum::Form;
use axum::extract::{FromRequest, FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::layout::Refused;
use crate::store::digest;
use crate::web::Site;
use crate::web::caller::{Caller, token_in};
use crate::web::problem::Problem;

const COOKIE: &str = "assay_token";

pub struct Visitor {
    pub caller: Caller,
    /// Only someone who has the token can know it.
    proof: String,
    /// Not signed in by a proxy.
    pub has_cookie: bool,
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn cookie(headers: &HeaderMap) -> Option<&str> {
    let mut pairs =
        headers.get_all(header::COOKIE).iter().filter_map(|value| value.to_str().ok()).flat_map(|all| all.split(';'));
    pairs.find_map(|pair| pair.trim().strip_prefix(COOKIE)?.strip_prefix('='))
}

fn forged() -> Refused {
    Problem(
        StatusCode::FORBIDDEN,
        "this form did not come from a current page of the dashboard; go back and reload".into(),
    )
    .into()
}

impl FromRequestParts<Arc<Site>> for Visitor {
    type Rejection = Refused;

    async fn from_request_parts(parts: &mut Parts, site: &Arc<Site>) -> Result<Self, Refused> {
        let token = token_in(&parts.headers).or(cookie(&parts.headers)).unwrap_or_default();
        let back = parts.uri.path_and_query().filter(|_| parts.method == Method::GET).map(ToString::to_string);
        let caller = Caller::of(token, site).await.map_err(|problem| Refused { problem, back, tried: false })?;
        let caller = caller.asking(&parts.uri)?;
        Ok(Self { caller, proof: digest(&format!("form {token}")), has_cookie: token_in(&parts.headers).is_none() })
    }
}

impl Visitor {
    pub fn form(&self, action: &str, inside: Markup) -> Markup {
        html! { form method="post" action=(action) { input type="hidden" name="proof" value=(self.proof); (inside) } }
    }
}

/// A form's fields, and who sent it.
pub struct Posted<T>(pub Caller, pub T);

#[derive(Deserialize)]
pub struct NoFields {}

impl<T: DeserializeOwned> FromRequest<Arc<Site>> for Posted<T> {
    type Rejection = Refused;

    async fn from_request(request: Request, site: &Arc<Site>) -> Result<Self, Refused> {
        #[derive(Deserialize)]
        struct Fields<T> {
            #[serde(default)]
            proof: String,
            #[serde(flatten)]
            rest: T,
        }
        let (mut parts, body) = request.into_parts();
        let visitor = Visitor::from_request_parts(&mut parts, site).await?;
        let form = Form::<Fields<T>>::from_request(Request::from_parts(parts, body), site).await;
        let Form(Fields { proof, rest }) = form.map_err(|refusal| Problem(refusal.status(), refusal.body_text()))?;
        // Comparing digests takes the same time however much of a guess is right.
        if digest(&proof) == digest(&visitor.proof) { Ok(Self(visitor.caller, rest)) } else { Err(forged()) }
    }
}

#[derive(Deserialize)]
pub struct Credentials {
    token: String,
    back: Option<String>,
}

pub(super) async fn sign_in(
    State(site): State<Arc<Site>>,
    headers: HeaderMap,
    Form(Credentials { token, back }): Form<Credentials>,
) -> Result<Response, Refused> {
    // Another site could otherwise sign a visitor in as someone else.
    let own = text(&headers, "x-forwarded-host").or(text(&headers, "host"));
    let is_same_origin =
        || text(&headers, "origin").is_none_or(|origin| origin.split_once("://").map(|(_, host)| host) == own);
    if !text(&headers, "sec-fetch-site").map_or_else(is_same_origin, |site| site == "same-origin") {
        return Err(forged());
    }
    let is_local = |path: &String| {
        path.starts_with('/')
            && !path.starts_with("//")
            && path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\')
    };
    let back = back.filter(is_local);
    Caller::of(&token, &site).await.map_err(|problem| Refused { problem, back: back.clone(), tried: true })?;
    let secure = if text(&headers, "x-forwarded-proto") == Some("https") { "; Secure" } else { "" };
    let cookie = format!("{COOKIE}={}; Path=/; HttpOnly; SameSite=Lax{secure}", token.trim());
    Ok(([(header::SET_COOKIE, cookie)], Redirect::to(back.as_deref().unwrap_or("/"))).into_response())
}

pub async fn sign_out(_: Posted<NoFields>) -> impl IntoResponse {
    ([(header::SET_COOKIE, format!("{COOKIE}=; Path=/; Max-Age=0"))], Redirect::to("/"))
}
