//! Listing a store's accounts.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::SystemTime;

use super::hub::Hub;
use super::outbox::logging_to;
use super::record::{Record, unix_time};
use super::update::timed_out;
use crate::limiter::Pending;
use crate::limiter::control::by_name;
use crate::store::format::{self, Unreadable};
use crate::{Status, StoreError};

enum Progress {
    Page(Vec<Vec<u8>>, SystemTime),
    End(Result<(), StoreError>),
}

/// A listing may be long, so it has threads of its own: one to read, and one to give up on that.
pub(super) fn start(hub: &Arc<Hub>) -> Pending<Result<Vec<Status>, StoreError>> {
    let (keep, pending) = super::promise(hub);
    let (sender, pages) = mpsc::channel();
    let (hub, store, timeout) = (Arc::clone(hub), hub.store(), hub.policy.timeout);
    let log = tracing::dispatcher::get_default(Clone::clone);
    let read = move || {
        let mut page = |values, time| _ = sender.send(Progress::Page(values, time));
        if let Some(result) = store.map(|store| store.list(timeout, &mut page)) {
            _ = sender.send(Progress::End(result));
        }
    };
    let gather = move || keep(logging_to(&log, || gather(&hub, &pages)));
    match (thread::Builder::new().spawn(read)).and_then(|_| thread::Builder::new().spawn(gather)) {
        Ok(_) => pending,
        Err(error) => Pending::ready(Err(StoreError::new(error))),
    }
}

fn gather(hub: &Hub, pages: &Receiver<Progress>) -> Result<Vec<Status>, StoreError> {
    let timeout = hub.policy.timeout;
    let mut all = Vec::new();
    loop {
        let (values, time) = match pages.recv_timeout(timeout) {
            Ok(Progress::Page(values, time)) => (values, time),
            Ok(Progress::End(result)) => break result?,
            Err(RecvTimeoutError::Timeout) => return Err(timed_out(timeout)),
            Err(RecvTimeoutError::Disconnected) => {
                return Err(StoreError::new("the listing of the store panicked"));
            }
        };
        for bytes in values {
            match format::decode::<Record>(&bytes) {
                Ok(mut record) => {
                    record.resume(unix_time(time));
                    all.extend(record.status(0));
                }
                Err(Unreadable::Corrupt) => {
                    tracing::warn!(target: "throttle", "a stored account is corrupt, and is left out");
                }
                Err(newer) => return Err(StoreError::new(newer)),
            }
        }
    }
    all.sort_unstable_by(by_name);
    all.dedup_by(|a, b| by_name(a, b).is_eq());
    for status in &mut all {
        status.waiting = hub.waiting(super::key(&status.scope, status.identity));
    }
    Ok(all)
}
