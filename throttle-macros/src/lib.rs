//! The `#[throttle]` attribute. Use it through `throttle-runtime`.
//!
//! An expansion has three stages: parse (`options`, `function`), `check`, and `expand`.

#![forbid(unsafe_code)]

mod arguments;
mod check;
mod entry;
mod expand;
mod function;
mod markers;
mod options;
mod paced;
mod syntax;

use proc_macro::TokenStream;

/// Paces a function's calls by the rate-limit headers of the responses that it gets.
#[proc_macro_attribute]
pub fn throttle(options: TokenStream, item: TokenStream) -> TokenStream {
    expand::attribute(options.into(), item.into()).into()
}
