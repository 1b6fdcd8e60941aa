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
mod store_url;
mod syntax;
mod whole_body;

use proc_macro::TokenStream;

/// The code that this generates needs the `throttle-runtime` crate.
#[proc_macro_attribute]
pub fn throttle(options: TokenStream, item: TokenStream) -> TokenStream {
    expand::attribute(options.into(), item.into()).into()
}
