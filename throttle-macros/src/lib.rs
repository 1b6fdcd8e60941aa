//! The `#[throttle]` attribute. Use it through `throttle-runtime`.
