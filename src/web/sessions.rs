//! What is remembered of each token: for a moment its rights, and how fast it asks.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::http::StatusCode;

use super::problem::{Answer, Problem};

/// A change of roles, or a revoked token, takes effect within this time.
pub const TRUSTED_FOR: Duration = Duration::from_secs(10);
const BURST: u32 = 500;
const REQUESTS_PER_SECOND: u32 = 50;
const MAX_SESSIONS: usize = 10_000;

/// A verb, a resource, a namespace and a name.
pub type Right = (&'static str, String, String, String);

pub struct Session {
    pub username: String,
    since: Instant,
    rights: Mutex<HashMap<Right, bool>>,
}

type Allowance = crate::controller::Allowance<BURST, REQUESTS_PER_SECOND>;

#[derive(Default)]
pub struct Sessions(Mutex<State>);

#[derive(Default)]
struct State {
    /// By the token's digest.
    known: HashMap<String, (Arc<Session>, Allowance)>,
    /// Shared by all tokens that turn out to be bad.
    strangers: Allowance,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn spend(allowance: &mut Allowance) -> Answer<()> {
    let limit = || format!("the limit is {REQUESTS_PER_SECOND} requests a second, after a burst of {BURST}");
    allowance.spend().then_some(()).ok_or_else(|| Problem(StatusCode::TOO_MANY_REQUESTS, limit()))
}

impl Sessions {
    /// Counts the request, and gives the token's session unless the API server has to be asked.
    pub fn resume(&self, digest: &str) -> Answer<Option<Arc<Session>>> {
        let state = &mut *locked(&self.0);
        let Some((session, allowance)) = state.known.get_mut(digest) else {
            return spend(&mut state.strangers).map(|()| None);
        };
        spend(allowance).map(|()| Some(session.clone()).filter(|session| session.since.elapsed() < TRUSTED_FOR))
    }

    pub fn start(&self, digest: String, username: String) -> Arc<Session> {
        let (state, session) =
            (&mut *locked(&self.0), Arc::new(Session { username, since: Instant::now(), rights: Mutex::default() }));
        let allowance = state.known.remove(&digest).map(|(_, allowance)| allowance).unwrap_or_else(|| {
            state.strangers.refund();
            Allowance::default()
        });
        let idle = if state.known.len() < MAX_SESSIONS { Duration::from_hours(1) } else { TRUSTED_FOR };
        state.known.retain(|_, (_, allowance)| allowance.last_asked.elapsed() < idle);
        state.known.insert(digest, (session.clone(), allowance));
        session
    }
}

impl Session {
    pub fn knows(&self, right: &Right) -> Option<bool> {
        locked(&self.rights).get(right).copied()
    }

    pub fn learn(&self, right: Right, is_granted: bool) {
        locked(&self.rights).insert(right, is_granted);
    }
}
