//! The user's own parsers of header values.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

/// What a `parse_counts` or `parse_resets` function may return: a `Vec` or array of integers or
/// floats, or a single number, bare or in an `Option` or `Result`.
#[diagnostic::on_unimplemented(
    message = "a header parser cannot return `{Self}`",
    note = "return a `Vec` or array of numbers, bare or in an `Option` or `Result`"
)]
pub trait Parsed {
    /// Appends the numbers, with a NaN in the place of each that could not be read.
    fn append_to(self, numbers: &mut Vec<f64>);
}

macro_rules! parsed_numbers {
    ($($number:ty),*) => {$(
        impl Parsed for $number {
            #[allow(clippy::cast_lossless, clippy::cast_precision_loss, reason = "exact to 2^53")]
            fn append_to(self, numbers: &mut Vec<f64>) {
                numbers.push(self as f64);
            }
        }
    )*};
}

parsed_numbers!(
    u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize, f32, f64
);

impl<T: Parsed> Parsed for Vec<T> {
    fn append_to(self, numbers: &mut Vec<f64>) {
        for item in self {
            item.append_to(numbers);
        }
    }
}

impl<T: Parsed, const N: usize> Parsed for [T; N] {
    fn append_to(self, numbers: &mut Vec<f64>) {
        Vec::from(self).append_to(numbers);
    }
}

impl<T: Parsed> Parsed for Option<T> {
    fn append_to(self, numbers: &mut Vec<f64>) {
        match self {
            Some(parsed) => parsed.append_to(numbers),
            None => numbers.push(f64::NAN),
        }
    }
}

impl<T: Parsed, E> Parsed for Result<T, E> {
    fn append_to(self, numbers: &mut Vec<f64>) {
        self.ok().append_to(numbers);
    }
}

/// A parser with its return type erased.
#[derive(Clone)]
pub(super) struct Parser(Arc<ParseFn>);

type ParseFn = dyn Fn(&str, &mut Vec<f64>) + Send + Sync;

impl Parser {
    pub(super) fn new<R: Parsed>(parse: impl Fn(&str) -> R + Send + Sync + 'static) -> Self {
        Self(Arc::new(move |text, out| parse(text).append_to(out)))
    }

    /// The numbers in a header value, or one NaN if there are none.
    pub(super) fn parse(&self, value: &[u8]) -> Vec<f64> {
        // A parser that unwraps must not let a server fail the user's call.
        let parsed = catch_unwind(AssertUnwindSafe(|| {
            let mut numbers = Vec::new();
            self.0(str::from_utf8(value).ok()?, &mut numbers);
            (!numbers.is_empty()).then_some(numbers)
        }));
        parsed.ok().flatten().unwrap_or_else(|| vec![f64::NAN])
    }
}
