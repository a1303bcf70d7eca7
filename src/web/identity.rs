//! Ties a bearer token to the Pod of a Job.

use std::collections::HashMap;
use std::time::Instant;

use k8s_openapi::api::authentication::v1::{TokenReview, TokenReviewSpec};
use k8s_openapi::api::core::v1::Pod;
use kube::api::PostParams;
use kube::{Api, Client, ResourceExt};
use tokio::sync::Mutex;

use super::sessions::TRUSTED_FOR;
use crate::controller::job_spec::TOKEN_AUDIENCE;
use crate::store::{Run, digest};

#[derive(Clone)]
pub struct PodIdentity {
    pub uid: String,
    namespace: String,
    name: String,
}

/// The Pods of the tokens that were just reviewed, by digest. A Job asks twice for each table.
#[derive(Default)]
pub struct Identities(Mutex<HashMap<String, (PodIdentity, Instant)>>);

impl Identities {
    /// The Pod that `token` was made for, if it is valid and meant for Assay.
    pub async fn authenticate(&self, client: &Client, token: &str) -> kube::Result<Option<PodIdentity>> {
        let (key, is_fresh) = (digest(token), |since: &Instant| since.elapsed() < TRUSTED_FOR);
        if let Some((pod, _)) = self.0.lock().await.get(&key).filter(|(_, since)| is_fresh(since)) {
            return Ok(Some(pod.clone()));
        }
        let spec = TokenReviewSpec { token: Some(token.into()), audiences: Some(vec![TOKEN_AUDIENCE.into()]) };
        let review = TokenReview { spec, ..Default::default() };
        let pod = pod_of(Api::all(client.clone()).create(&PostParams::default(), &review).await?);
        let mut known = self.0.lock().await;
        known.retain(|_, (_, since)| is_fresh(since));
        known.extend(pod.clone().map(|pod| (key, (pod, Instant::now()))));
        Ok(pod)
    }
}

fn pod_of(review: TokenReview) -> Option<PodIdentity> {
    let status = review.status.filter(|status| status.authenticated == Some(true))?;
    // An authenticator that knows no audiences accepts a token without naming ours.
    status.audiences?.iter().find(|audience| *audience == TOKEN_AUDIENCE)?;
    let user = status.user?;
    let extra = |key: &str| user.extra.as_ref()?.get(&format!("authentication.kubernetes.io/{key}"))?.first().cloned();
    let (namespace, _) = user.username.as_ref()?.strip_prefix("system:serviceaccount:")?.split_once(':')?;
    Some(PodIdentity { uid: extra("pod-uid")?, namespace: namespace.into(), name: extra("pod-name")? })
}

impl PodIdentity {
    pub async fn belongs_to(&self, run: &Run, client: &Client) -> kube::Result<bool> {
        if self.namespace != run.at.namespace {
            return Ok(false);
        }
        let pod = Api::<Pod>::namespaced(client.clone(), &self.namespace).get_opt(&self.name).await?;
        let Some(pod) = pod.filter(|pod| pod.metadata.uid.as_ref() == Some(&self.uid)) else { return Ok(false) };
        Ok(pod.owner_references().iter().any(|owner| owner.kind == "Job" && owner.name == run.job_name()))
    }
}
