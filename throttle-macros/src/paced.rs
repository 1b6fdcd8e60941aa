//! Paces one expression: a marked send, or a whole body.
//!
//! ```text
//! let permit = entry.acquire().await;
//! let output = expression;
//! let observed = Observed::new(output, read!(output).settle(permit));
//! settle!(observed)
//! ```

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Ident, Lifetime, Type, TypeParamBound};

use crate::entry;
use crate::options::{OnMaxBlock, Options};
use crate::syntax::{at, braced, has_word, hidden};

pub struct Paced<'a> {
    pub options: &'a Options,
    pub expression: TokenStream,
    /// Whether waiting is done with `.await` or by blocking the thread.
    pub awaits: bool,
    pub accepts: Accepts,
    /// Where to point if the value is of a type that is not accepted.
    pub span: Span,
    pub hints: Hints,
}

/// What the value's type, where it is written out, rules out asking about it.
#[derive(Clone, Copy, Default)]
pub struct Hints {
    /// It has an `impl Trait`, so whether it is `Send` is not known yet.
    opaque: bool,
    /// It has a `dyn Error + 'a`, which cannot be downcast.
    borrowed_error: bool,
}

/// The types that the expression may have.
#[derive(Clone, Copy)]
pub enum Accepts {
    Response,
    ResponseOrResult,
    /// Stated limits pace a call whatever it gives.
    AnyValue,
}

impl Hints {
    pub fn of(ty: &Type) -> Self {
        let mut hints = Self::default();
        hints.visit_type_mut(&mut ty.clone());
        hints
    }
}

impl VisitMut for Hints {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        let borrows = |bound: &TypeParamBound| matches!(bound, TypeParamBound::Lifetime(lifetime) if lifetime.ident != "static");
        match ty {
            Type::ImplTrait(_) => self.opaque = true,
            Type::TraitObject(object) if has_word(object, "Error") => {
                self.borrowed_error |= object.bounds.iter().any(borrows);
            }
            _ => visit_mut::visit_type_mut(self, ty),
        }
    }
}

impl Paced<'_> {
    pub fn expand(&self) -> TokenStream {
        let private = self.options.private();
        let observed = hidden("observed");
        let attempts = match self.options.retries {
            Some(_) => self.attempts(),
            None => self.attempt(),
        };
        let settle = match (self.awaits, self.hints.opaque) {
            (true, false) => quote!(#private::settle!(#observed)),
            (true, true) => quote!(#observed.without_holding()),
            (false, _) => quote!(#observed.wait()),
        };
        quote!({
            let #observed = #attempts;
            #settle
        })
    }

    fn attempt(&self) -> TokenStream {
        let private = self.options.private();
        let [permit, output, seen, kind, settled] =
            ["permit", "output", "seen", "kind", "settled"].map(hidden);
        let (acquire, expression) = (self.acquire(), &self.expression);
        let unread = self.hints.borrowed_error.then(|| quote!(, errors unread));
        let require = self.require(&output, &kind);
        quote!({
            let #permit = #acquire;
            let #output = #expression;
            let (#seen, #kind) = #private::read!(#output #unread);
            #require;
            let #settled = #seen.settle(#permit);
            #private::Observed::new(#output, #settled)
        })
    }

    fn attempts(&self) -> TokenStream {
        let private = self.options.private();
        let [left, last, settled] = ["retries_left", "last", "settled"].map(hidden);
        let (entry, attempt) = (entry::name(), self.attempt());
        // Inside a labelled block, a user's bare `break` or `continue` is an error instead of
        // acting on this loop.
        let fence = Lifetime::new("'attempt", Span::mixed_site());
        let wait = if self.awaits {
            quote!(.await)
        } else {
            quote!(.wait())
        };
        quote!({
            let mut #left = #entry.retries();
            loop {
                let #settled = match #private::Observed::or_retry(#fence: #attempt, &mut #left) {
                    #private::Ok(#last) => break #last,
                    #private::Err(#settled) => #settled,
                };
                #settled #wait;
            }
        })
    }

    fn acquire(&self) -> TokenStream {
        let private = self.options.private();
        let (entry, permit, error) = (entry::name(), hidden("permit"), hidden("error"));
        let acquire = if self.awaits {
            quote!(#entry.acquire().await)
        } else {
            quote!(#entry.acquire_blocking())
        };
        let give_up = match &self.options.on_max_block {
            OnMaxBlock::Wait => return quote!(#private::admitted(#acquire)),
            OnMaxBlock::Fail(word) => {
                let private = located(&private, at(word));
                quote_spanned!(at(word)=> #private::fail(#error))
            }
            OnMaxBlock::Closure(closure) => {
                // The braces keep Clippy from asking for a bare function, which is not an option.
                let mut closure = closure.clone();
                *closure.body = Expr::Verbatim(braced(&closure.body));
                quote!(#private::apply(#error, #closure))
            }
        };
        quote!(match #acquire {
            #private::Ok(#permit) => #permit,
            #private::Err(#error) => return #give_up,
        })
    }

    fn require(&self, output: &Ident, kind: &Ident) -> TokenStream {
        let private = self.options.private();
        let kind = located(&quote!(#kind), self.span);
        let require = hidden(match self.accepts {
            Accepts::Response => "require_response",
            Accepts::ResponseOrResult => "require_response_or_result",
            Accepts::AnyValue => "require_value",
        });
        quote!(#private::#require(&#output, #kind))
    }
}

/// `tokens` with their meaning kept, but shown at `span` in errors.
fn located(tokens: &TokenStream, span: Span) -> TokenStream {
    let relocate = |mut token: proc_macro2::TokenTree| {
        token.set_span(token.span().located_at(span));
        token
    };
    tokens.clone().into_iter().map(relocate).collect()
}
