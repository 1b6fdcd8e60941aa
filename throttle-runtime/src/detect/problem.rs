//! Why a header was left unread. These go to logs, so none holds text from the server.

pub(super) const COUNT: &str = "a limit or remaining header does not hold a count";
pub(super) const RESET: &str = "a reset is not a delay or a time within 400 days";
pub(super) const RETRY_AFTER: &str = "Retry-After is not a delay or a time within 400 days";
pub(super) const PERIOD: &str = "a period is not a duration above zero and within 400 days";
pub(super) const FIELD: &str = "a RateLimit or RateLimit-Policy field is malformed";
pub(super) const UNEVEN: &str = "the rate-limit headers list different numbers of windows";
pub(super) const UNPAIRED: &str = "the windows in the headers do not match the configured windows";
pub(super) const NAMED_MISSING: &str = "the response has none of the configured headers";
pub(super) const TOO_LONG: &str = "a rate-limit header is longer than 4096 bytes";
pub(super) const TOO_MANY: &str = "there are too many windows or rate-limit headers";
