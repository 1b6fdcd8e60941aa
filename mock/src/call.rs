//! One request, as the model sees it.

use http::HeaderMap;
use http::header::{AUTHORIZATION, IF_NONE_MATCH};

use crate::REQUESTS;

/// One request, as the model sees it.
#[derive(Clone, Debug)]
pub struct Call {
    /// The API key. Each has its own quota.
    pub key: String,
    /// The path, which picks the windows that apply.
    pub route: String,
    /// What the call spends, by dimension.
    pub costs: Vec<(String, u64)>,
    /// The call is answered with a 304: it needs room, but spends none.
    pub free: bool,
}

impl Call {
    /// A call to `/` that costs one request.
    #[must_use]
    pub fn new(key: impl Into<String>) -> Self {
        Self {
            key: key.into(),
            route: "/".into(),
            costs: Vec::new(),
            free: false,
        }
    }

    /// Reads a call from HTTP. The key is `x-api-key` or else `Authorization` without `Bearer`,
    /// `x-cost-<dimension>` gives a cost, and `If-None-Match` makes the call free.
    #[must_use]
    pub fn from_http(path: &str, headers: &HeaderMap) -> Self {
        let key = headers.get("x-api-key").or(headers.get(AUTHORIZATION));
        let key = key.and_then(|key| key.to_str().ok()).unwrap_or_default();
        let costs = headers.iter().filter_map(|(name, value)| {
            let dimension = name.as_str().strip_prefix("x-cost-")?;
            Some((dimension.to_owned(), value.to_str().ok()?.parse().ok()?))
        });
        Self {
            key: key.trim_start_matches("Bearer ").to_owned(),
            route: path.to_owned(),
            costs: costs.collect(),
            free: headers.contains_key(IF_NONE_MATCH),
        }
    }

    /// Sends the call to another path.
    #[must_use]
    pub fn route(mut self, route: impl Into<String>) -> Self {
        self.route = route.into();
        self
    }

    /// Adds a cost.
    #[must_use]
    pub fn cost(mut self, dimension: impl Into<String>, amount: u64) -> Self {
        self.costs.push((dimension.into(), amount));
        self
    }

    /// Makes the call free.
    #[must_use]
    pub fn free(mut self) -> Self {
        self.free = true;
        self
    }

    /// What the call costs in one dimension.
    #[must_use]
    pub fn cost_in(&self, dimension: &str) -> u64 {
        let stated = self.costs.iter().find(|(name, _)| name == dimension);
        stated.map_or(u64::from(dimension == REQUESTS), |&(_, amount)| amount)
    }
}
