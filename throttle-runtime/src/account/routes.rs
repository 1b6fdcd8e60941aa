//! Which route draws on which of a server's named buckets.
//!
//! A route that has had a reply is known. Any other is guessed from its kin: routes of its shape,
//! then of its group, then the API as a whole. A guess makes the call a scout until enough of that
//! kin agree. From then on only exceptions are remembered, so a crawl does not crowd out the rest.

use std::collections::VecDeque;
use std::num::NonZeroU64;

use smallvec::SmallVec;

use crate::reading::{Bucket, MAX_WINDOWS};
use crate::{Reading, WindowReading};

/// The most routes, shapes and groups that an account remembers, of each. The oldest makes way.
const CAPACITY: usize = 128;
/// Once this many kin agree, the rest are taken to. A group with more routes than this is likely
/// to have names in its paths, and could not be scouted to the end.
const QUORUM: u8 = 8;

/// A request's method and path, as digests that are the same in every process.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Route {
    /// The method and the path, less its ids.
    pub(crate) exact: u64,
    /// Shared by paths that differ only in the middle, such as `/repos/*/*/issues`.
    pub(crate) shape: u64,
    /// Shared by routes that tend to share a bucket, such as all reads under `/search`.
    pub(crate) group: u64,
    /// The group's word, digested as the name of a bucket is.
    pub(crate) name: u64,
    /// The group is likely to have its own bucket, on a server that has several.
    pub(crate) apart: bool,
    /// The id in the path for which the server counts each bucket separately.
    pub(crate) owner: Option<NonZeroU64>,
}

impl Route {
    /// The reading with its buckets made the owner's own, if the route has an owner.
    pub(super) fn localise(self, reading: &Reading) -> Option<Box<Reading>> {
        let owner = self.owner?;
        let mut reading = Box::new(reading.clone());
        for bucket in reading.windows.iter_mut().filter_map(|w| w.bucket.as_mut()) {
            *bucket = Bucket::new(bucket.get() ^ owner.get()).unwrap_or(owner);
        }
        Some(reading)
    }
}

type Buckets = SmallVec<[Bucket; 2]>;

/// Stands for all buckets. Calls that draw on it wait in one line, whatever their routes.
const EVERY: &[Bucket] = &[Bucket::MAX];

/// The named buckets that a call is charged to. Unnamed windows are charged for every call.
#[derive(Clone, Copy)]
pub(super) struct Draw<'a> {
    pub(super) buckets: &'a [Bucket],
    /// The call should go as a scout.
    pub(super) guessed: bool,
}

impl Draw<'_> {
    pub(super) const ALL: Self = Self {
        buckets: EVERY,
        guessed: false,
    };

    pub(super) fn includes(&self, bucket: Option<Bucket>) -> bool {
        bucket.is_none_or(|bucket| self.buckets == EVERY || self.buckets.contains(&bucket))
    }
}

#[derive(Clone, Default)]
#[cfg_attr(feature = "store", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Routes {
    exact: Memory,
    /// Only shapes that their group was wrong about.
    shapes: Memory,
    groups: Memory,
    /// What most groups draw on, and so a new one is presumed to.
    usual: Known,
    /// The server has, or seems to have, different buckets for different routes.
    divided: bool,
}

impl Routes {
    pub(super) fn draw(&self, route: Route) -> Draw<'_> {
        let (buckets, guessed) = if let Some(exact) = self.exact.get(route.exact) {
            (&exact.buckets[..], false)
        } else if let Some(kin) = self.kin(route) {
            (&kin.buckets[..], kin.votes < QUORUM)
        } else if self.divided && (route.apart || self.usual.votes < 2) {
            (&[][..], true)
        } else {
            (
                &self.usual.buckets[..],
                route.apart || self.usual.votes < QUORUM,
            )
        };
        Draw { buckets, guessed }
    }

    /// Takes in the reply to a call on `route`.
    pub(super) fn learn(&mut self, route: Route, reading: &Reading) {
        let mut buckets: Buckets = reading.windows.iter().filter_map(|w| w.bucket).collect();
        buckets.sort_unstable();
        buckets.dedup();
        if let Some(exact) = self.exact.get_mut(route.exact) {
            // A server may name only the bucket that is nearest its limit.
            buckets.retain(|bucket| !exact.buckets.contains(bucket));
            exact.buckets.insert_from_slice(0, &buckets);
            return exact.buckets.truncate(MAX_WINDOWS);
        }
        let draw = self.draw(route);
        let foreseen = !draw.guessed && *draw.buckets == *buckets;
        if buckets.is_empty() {
            // Errors, caches and redirects hide the buckets of a route that has some.
            match self.kin(route) {
                Some(_) if !draw.guessed => return,
                Some(kin) => buckets.clone_from(&kin.buckets),
                None if reading.is_fresh_success() => {}
                None => return,
            }
        }
        self.divided |= reading.windows.iter().any(is_one_of_several);
        self.vote(route, &buckets, foreseen);
        if !foreseen {
            self.exact.insert(route.exact, &buckets);
        }
    }

    /// Forgets whatever draws on a bucket that has no window, so that it is scouted again.
    pub(super) fn retain(&mut self, has_window: impl Fn(Bucket) -> bool) {
        let stands = |known: &Known| known.buckets.iter().all(|&bucket| has_window(bucket));
        for memory in [&mut self.exact, &mut self.shapes, &mut self.groups] {
            memory.0.retain(|(_, known)| stands(known));
        }
        if !stands(&self.usual) {
            self.usual = Known::default();
        }
    }

    fn kin(&self, route: Route) -> Option<&Known> {
        (self.shapes.get(route.shape)).or_else(|| self.groups.get(route.group))
    }

    fn vote(&mut self, route: Route, buckets: &Buckets, foreseen: bool) {
        if let Some(shape) = self.shapes.get_mut(route.shape) {
            shape.vote(buckets);
        } else if let Some(group) = self.groups.get_mut(route.group) {
            if !group.vote(buckets) {
                self.shapes.insert(route.shape, buckets);
            }
        } else if !foreseen {
            self.groups.insert(route.group, buckets);
            self.generalise(route, buckets);
        }
    }

    /// Lets a new group have its say on what is usual, unless its buckets seem to be its own.
    fn generalise(&mut self, route: Route, buckets: &Buckets) {
        let mut general = buckets.clone();
        general.retain(|bucket| bucket.get() != route.name);
        let shared: Buckets = (general.iter().copied())
            .filter(|bucket| self.usual.buckets.contains(bucket))
            .collect();
        if !shared.is_empty() {
            // A policy over the whole API, beside those of each route.
            self.usual.buckets.clone_from(&shared);
            self.usual.vote(&shared);
        } else if !general.is_empty() {
            self.divided |= !self.usual.buckets.is_empty();
            if !route.apart {
                self.usual.vote(&general);
            }
        }
    }
}

/// An IETF policy, which states a period or no limit, must have a name even if it is the only one.
/// Other servers name a bucket because they have several.
fn is_one_of_several(window: &WindowReading) -> bool {
    let stated_period = window.period.is_some() && !window.period_configured;
    window.bucket.is_some() && window.limit.is_some() && !stated_period
}

/// What is known by digest, oldest first.
#[derive(Clone, Default)]
#[cfg_attr(feature = "store", derive(serde::Serialize, serde::Deserialize))]
struct Memory(VecDeque<(u64, Known)>);

impl Memory {
    fn get(&self, key: u64) -> Option<&Known> {
        self.0.iter().find(|(k, _)| *k == key).map(|(_, v)| v)
    }

    fn get_mut(&mut self, key: u64) -> Option<&mut Known> {
        self.0.iter_mut().find(|(k, _)| *k == key).map(|(_, v)| v)
    }

    fn insert(&mut self, key: u64, buckets: &Buckets) {
        if self.0.len() >= CAPACITY {
            self.0.pop_front();
        }
        let buckets = buckets.clone();
        self.0.push_back((key, Known { buckets, votes: 1 }));
    }
}

#[derive(Clone, Default)]
#[cfg_attr(feature = "store", derive(serde::Serialize, serde::Deserialize))]
struct Known {
    buckets: Buckets,
    /// How firmly the routes that were seen agree on these buckets.
    votes: u8,
}

impl Known {
    /// Counts one route, and says whether it agreed. A settled answer outlasts one exception.
    fn vote(&mut self, buckets: &Buckets) -> bool {
        let agrees = self.buckets == *buckets;
        self.votes = if agrees {
            (self.votes + 1).min(2 * QUORUM)
        } else {
            self.votes / 2
        };
        if self.votes == 0 {
            self.buckets.clone_from(buckets);
            self.votes = 1;
        }
        agrees
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Dimension;

    fn route(group: u64, exact: u64) -> Route {
        Route {
            exact,
            shape: exact,
            group,
            name: 0,
            apart: false,
            owner: None,
        }
    }

    fn naming(bucket: u64) -> Reading {
        let mut reading = Reading::default();
        reading.windows.push(WindowReading {
            bucket: Bucket::new(bucket),
            ..WindowReading::new(Dimension::REQUESTS)
        });
        reading
    }

    #[test]
    fn what_is_learned_is_bounded() {
        let mut routes = Routes::default();
        for n in 1..5_000 {
            routes.learn(route(n / 2, n), &naming(n));
            routes.learn(route(0, 0), &naming(n));
        }
        for memory in [&routes.exact, &routes.shapes, &routes.groups] {
            assert_eq!(memory.0.len(), CAPACITY);
            assert!(memory.0.iter().all(|(_, k)| k.buckets.len() <= MAX_WINDOWS));
        }
    }

    #[test]
    fn a_crawl_does_not_crowd_out_other_routes() {
        let mut routes = Routes::default();
        routes.learn(route(1, 1), &naming(1));
        for n in 2..5_000 {
            routes.learn(route(2, n), &naming(2));
        }
        assert!(!routes.draw(route(1, 1)).guessed);
        assert!(!routes.draw(route(2, 5_000)).guessed);
    }

    #[test]
    fn an_exception_is_known_by_its_shape_and_leaves_its_group_trusted() {
        let mut routes = Routes::default();
        let odd = |exact| Route {
            shape: 0,
            ..route(1, exact)
        };
        for n in 1..=20 {
            routes.learn(route(1, n), &naming(1));
        }
        for n in 21..=40 {
            routes.learn(odd(n), &naming(2));
        }
        for (new, bucket) in [(route(1, 41), 1), (odd(42), 2)] {
            let draw = routes.draw(new);
            assert_eq!(draw.buckets, Bucket::new(bucket).as_slice());
            assert!(!draw.guessed);
        }
    }

    #[test]
    fn a_new_group_draws_only_on_the_policy_that_all_others_share() {
        let mut routes = Routes::default();
        for group in [2, 3] {
            let mut reading = naming(1);
            reading.windows.extend(naming(group).windows);
            routes.learn(route(group, group), &reading);
        }
        assert_eq!(routes.draw(route(4, 4)).buckets, [Bucket::MIN]);
    }

    #[test]
    fn a_route_whose_window_is_gone_is_scouted_again() {
        let mut routes = Routes::default();
        routes.learn(route(1, 1), &naming(1));
        routes.learn(route(2, 2), &naming(2));
        routes.retain(|bucket| bucket.get() == 2);
        assert!(routes.draw(route(1, 1)).guessed);
        assert!(!routes.draw(route(2, 2)).guessed);
    }
}
