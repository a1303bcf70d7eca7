//! Which object of a kind is reconciled next. Pure.
//!
//! Namespaces take turns, so one team's ten thousand results delay no other team's, and so do a namespace's lanes.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::ops::Bound::{Excluded, Unbounded};
use std::time::Instant;

/// A namespace and a name.
pub type Key = (String, String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    /// Someone waits for a run that they asked for.
    Requested,
    Edited,
    Routine,
}

#[derive(Default)]
pub struct Agenda {
    /// A name counts only while `waiting` agrees with it.
    queues: BTreeMap<(String, Lane), VecDeque<String>>,
    last_served: Option<(String, Lane)>,
    waiting: HashMap<Key, Lane>,
    running: HashSet<Key>,
    timers: BTreeSet<(Instant, Key)>,
    timer_of: HashMap<Key, Instant>,
    /// The versions that reconciles wrote, until the watch shows them or there is another reason to look.
    written: HashMap<Key, String>,
    /// What the watch last showed during a reconcile, which may have yet to hear of its own write.
    shown: HashMap<Key, (Lane, String)>,
}

impl Agenda {
    pub fn add(&mut self, key: Key, lane: Lane) {
        self.written.remove(&key);
        if self.waiting.get(&key).is_none_or(|before| lane < *before) {
            self.waiting.insert(key.clone(), lane);
            self.enqueue(key, lane);
        }
    }

    /// For what the watch shows. A reconcile's own write calls for no other.
    pub fn see(&mut self, key: Key, lane: Lane, version: &str) {
        if self.running.contains(&key) {
            self.shown.insert(key, (lane, version.into()));
        } else if self.written.remove(&key).is_none_or(|own| own != version) {
            self.add(key, lane);
        }
    }

    /// A reconcile that already waits may get the version before this one, and then relies on the watch.
    pub fn wrote(&mut self, key: Key, version: String) {
        if !self.waiting.contains_key(&key) {
            self.written.insert(key, version);
        }
    }

    /// No object is given again before it is finished.
    pub fn take(&mut self, now: Instant) -> Option<Key> {
        while self.next_timer().is_some_and(|at| at <= now) {
            let (_, key) = self.timers.pop_first()?;
            self.timer_of.remove(&key);
            self.add(key, Lane::Routine);
        }
        loop {
            let after =
                self.last_served.as_ref().and_then(|last| self.queues.range((Excluded(last), Unbounded)).next());
            let place = after.or(self.queues.first_key_value())?.0.clone();
            let Some(name) = self.queues.get_mut(&place)?.pop_front() else {
                self.queues.remove(&place);
                continue;
            };
            let key = (place.0.clone(), name);
            if self.waiting.get(&key) == Some(&place.1) && self.running.insert(key.clone()) {
                self.waiting.remove(&key);
                self.last_served = Some(place);
                return Some(key);
            }
        }
    }

    /// `again` replaces the time that the object's last reconcile asked for.
    pub fn finish(&mut self, key: Key, again: Option<Instant>) {
        self.running.remove(&key);
        if let Some(at) = self.timer_of.remove(&key) {
            self.timers.remove(&(at, key.clone()));
        }
        if let Some(at) = again {
            self.timer_of.insert(key.clone(), at);
            self.timers.insert((at, key.clone()));
        }
        if let Some(&lane) = self.waiting.get(&key) {
            self.enqueue(key.clone(), lane);
        }
        if let Some((lane, version)) = self.shown.remove(&key) {
            self.see(key, lane, &version);
        }
    }

    pub fn next_timer(&self) -> Option<Instant> {
        self.timers.first().map(|(at, _)| *at)
    }

    pub fn backlog(&self) -> usize {
        self.waiting.len()
    }

    fn enqueue(&mut self, key: Key, lane: Lane) {
        if !self.running.contains(&key) {
            self.queues.entry((key.0, lane)).or_default().push_back(key.1);
        }
    }
}
