//! Which route draws on which of a server's named buckets.

use std::collections::VecDeque;

use smallvec::SmallVec;

use crate::reading::Bucket;

/// The most routes and groups that an account remembers. The oldest route makes way.
const MAX_ROUTES: usize = 256;
/// Once this many routes of a group, or this many groups, agree, the rest are taken to agree.
const QUORUM: u8 = 3;

/// A request's method and path, as digests.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Route {
    pub(crate) exact: u64,
    /// Shared by routes that tend to share a bucket, such as all under `/search`.
    pub(crate) group: u64,
}

pub(super) type Buckets = SmallVec<[Bucket; 2]>;

/// The named buckets that a call is charged to. Unnamed windows are charged for every call.
#[derive(Clone, Copy)]
pub(super) struct Draw<'a> {
    /// `None` for all of them.
    pub(super) buckets: Option<&'a [Bucket]>,
    /// The call should go as a scout.
    pub(super) guessed: bool,
}

impl Draw<'_> {
    pub(super) const ALL: Self = Self {
        buckets: None,
        guessed: false,
    };

    pub(super) fn includes(&self, bucket: Option<Bucket>) -> bool {
        match (self.buckets, bucket) {
            (Some(buckets), Some(bucket)) => buckets.contains(&bucket),
            _ => true,
        }
    }
}

#[derive(Clone, Default)]
#[cfg_attr(feature = "store", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Routes {
    exact: VecDeque<Known>,
    groups: VecDeque<Known>,
}

#[derive(Clone)]
#[cfg_attr(feature = "store", derive(serde::Serialize, serde::Deserialize))]
struct Known {
    key: u64,
    buckets: Buckets,
    /// How many routes gave these buckets; 0 for good once one gave others.
    agreed: u8,
}

impl Routes {
    pub(super) fn draw(&self, route: Route) -> Draw<'_> {
        let exact = self.exact.iter().find(|known| known.key == route.exact);
        let group = || self.groups.iter().find(|known| known.key == route.group);
        let (buckets, guessed) = match exact.ok_or_else(group) {
            Ok(exact) => (&exact.buckets[..], false),
            Err(Some(group)) => (&group.buckets[..], group.agreed < QUORUM),
            Err(None) => (self.usual(), true),
        };
        Draw {
            buckets: Some(buckets),
            guessed,
        }
    }

    pub(super) fn learn(&mut self, route: Route, buckets: &Buckets) {
        let known = |key| Known {
            key,
            buckets: buckets.clone(),
            agreed: 1,
        };
        if let Some(exact) = self.exact.iter_mut().find(|k| k.key == route.exact) {
            // A server may name only the bucket that is nearest its limit.
            for bucket in buckets {
                if !exact.buckets.contains(bucket) {
                    exact.buckets.insert(0, *bucket);
                    exact.buckets.truncate(crate::reading::MAX_WINDOWS);
                }
            }
            return;
        }
        remember(&mut self.exact, known(route.exact));
        match self.groups.iter_mut().find(|k| k.key == route.group) {
            Some(group) if group.buckets != *buckets => group.agreed = 0,
            Some(group) if (1..QUORUM).contains(&group.agreed) => group.agreed += 1,
            Some(_) => {}
            None => remember(&mut self.groups, known(route.group)),
        }
    }

    /// The buckets that most of the API draws on, if it has such.
    fn usual(&self) -> &[Bucket] {
        let groups = || self.groups.iter().map(|group| &group.buckets[..]);
        groups()
            .find(|buckets| groups().filter(|other| other == buckets).count() >= QUORUM.into())
            .unwrap_or_default()
    }
}

fn remember(list: &mut VecDeque<Known>, known: Known) {
    if list.len() == MAX_ROUTES {
        list.pop_front();
    }
    list.push_back(known);
}
