//! Turns the options into the first statement of the function.
//!
//! ```text
//! let entry = {
//!     static SITE: Site = Site::new(|| settings);
//!     SITE.enter(limiter, scope, [cost(dimension, amount)], &identity)
//! };
//! ```

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::{Block, Expr, ExprClosure, Ident, Pat, ReturnType, Stmt};

use crate::options::{Named, OnMaxBlock, Options};
use crate::store_url;
use crate::syntax::{
    at, bare, braced, grouped, has_punct, has_word, hidden, is_static, string_literal, untyped,
    verbatim,
};

const UNITS: [&str; 5] = ["SECOND", "MINUTE", "HOUR", "DAY", "WEEK"];

/// The variable that holds what the options came to on this call.
pub fn name() -> Ident {
    hidden("entry")
}

pub fn statement(options: &Options) -> TokenStream {
    let private = options.private();
    let entry = name();
    let [limiter_name, scope_name, costs_name] = ["limiter", "scope", "costs"].map(hidden);
    let settings = settings(options);
    let limiter = optional(
        options.limiter.as_ref().map(|expr| limiter(expr, &private)),
        &private,
    );
    let scope = optional(
        options.scope.as_ref().map(|expr| scope(expr, &private)),
        &private,
    );
    let (borrows, identity) = identity(options.identity.as_ref());
    let costs = options.costs.iter().map(|named| cost(named, &private));

    // A `static` cannot see the arguments or the generics, so the settings cannot either.
    quote! {
        let #entry = {
            static __THROTTLE_SITE: #private::Site = #private::Site::new(|| { #settings });
            let #limiter_name = #limiter;
            let #scope_name = #scope;
            let #costs_name = [#(#costs),*];
            #borrows
            __THROTTLE_SITE.enter(#limiter_name, #scope_name, #costs_name, #identity)
        };
    }
}

/// Moves the entry into an `async` block, even one without `move`.
pub fn move_into(block: &mut Block) {
    let entry = name();
    block
        .stmts
        .insert(0, verbatim(quote!(let #entry = #entry;)));
}

fn settings(options: &Options) -> TokenStream {
    let private = options.private();
    let windows = &options.windows;
    let windows = (!windows.is_empty()).then(|| {
        let windows = windows.iter().map(
            |window| quote_spanned!(at(window)=> #private::identity::<#private::Duration>(#window)),
        );
        quote!(.windows([#(#windows),*]))
    });
    let named = options
        .settings
        .iter()
        .map(|named| setting(named, &private));
    let limiter = options
        .limiter
        .is_none()
        .then(|| quote!(.limiter(#private::Limiter::builder() #windows #(#named)*)));
    let max_block = options.max_block.iter();
    let retries = options.retries.iter();
    let gives_up = !matches!(options.on_max_block, OnMaxBlock::Wait);
    let store_check = options
        .settings
        .iter()
        .filter_map(|named| store_check(named, &private));

    let mentions = |unit: &str| options.evaluated_once().any(|expr| has_word(expr, unit));
    let units = UNITS
        .into_iter()
        .any(mentions)
        .then(|| quote!(use #private::DurationUnits as _;));
    // The standard library may one day have a `Duration::SECOND` of its own, with this value.
    let allow = mentions("SECOND").then(|| quote!(#[allow(unstable_name_collisions)]));
    let settings = hidden("settings");
    quote! {
        #units
        #(#store_check)*
        #allow
        let #settings = #private::Settings::new(|| (), #private::option_env!("CARGO_PKG_NAME"), #gives_up)
            #limiter #(.max_block(#max_block))* #(.retries(#retries))*;
        #settings
    }
}

fn setting(Named { name, value }: &Named, private: &TokenStream) -> TokenStream {
    match bare(value) {
        // The builder takes parsers with many return types, so a bare `collect()` has to be told.
        Expr::Closure(parser)
            if matches!(parser.output, ReturnType::Default)
                && ends_in_bare_collect(&parser.body) =>
        {
            let ExprClosure {
                capture,
                inputs,
                body,
                ..
            } = parser;
            let has_turbofish = has_punct(body, '<');
            let number = if has_word(body, "parse") && !has_turbofish {
                quote!(::core::primitive::u64)
            } else {
                quote!(_)
            };
            let body = braced(body);
            quote!(.#name(#capture |#inputs| -> ::std::vec::Vec<#number> #body))
        }
        // A method call sees through a `LazyLock`, which the builder's bound does not.
        _ if name == "store" && is_static(value) => {
            let url = grouped(value);
            quote!(.#name(#private::identity::<&::core::primitive::str>(#url.as_ref())))
        }
        _ => quote!(.#name(#value)),
    }
}

fn ends_in_bare_collect(expr: &Expr) -> bool {
    match bare(expr) {
        Expr::MethodCall(call) => call.method == "collect" && call.turbofish.is_none(),
        Expr::Block(block) => {
            matches!(block.block.stmts.last(), Some(Stmt::Expr(tail, None)) if ends_in_bare_collect(tail))
        }
        _ => false,
    }
}

/// An error that the runtime lets through only if the store's feature is off.
fn store_check(Named { name, value }: &Named, private: &TokenStream) -> Option<TokenStream> {
    let url = string_literal(value).filter(|_| name == "store")?;
    let feature = store_url::feature(&url.value()).ok()?;
    let message = format!(
        "this store needs a feature: add `features = [\"{feature}\"]` to throttle-runtime in Cargo.toml"
    );
    let error = syn::Error::new(url.span(), message).into_compile_error();
    let unless_enabled = hidden(&format!("unless_{feature}"));
    Some(quote!(#private::#unless_enabled! { #error }))
}

fn optional(value: Option<TokenStream>, private: &TokenStream) -> TokenStream {
    value.map_or_else(
        || quote!(#private::None),
        |value| quote!(#private::Some(#value)),
    )
}

/// Anything but a static is cloned, so that the body is free to move or change its source.
fn limiter(expr: &Expr, private: &TokenStream) -> TokenStream {
    let value = grouped(expr);
    if is_static(expr) {
        quote_spanned!(at(expr)=> #private::Cow::<#private::Limiter>::Borrowed(&#value))
    } else {
        quote_spanned!(at(expr)=> #private::owned_limiter(&#value))
    }
}

fn scope(expr: &Expr, private: &TokenStream) -> TokenStream {
    let value = grouped(expr);
    if string_literal(expr).is_some() {
        quote!(#private::Cow::Borrowed(#expr))
    } else if is_static(expr) {
        quote_spanned!(at(expr)=> #private::constant_scope(&#value))
    } else {
        quote_spanned!(at(expr)=> #private::owned_scope(&#value))
    }
}

/// The statements that bind a closure's parameters, and the identity as a borrow.
fn identity(expr: Option<&Expr>) -> (TokenStream, TokenStream) {
    match expr.map(bare) {
        None => (TokenStream::new(), quote!("global")),
        Some(Expr::Closure(closure)) => {
            let borrows = closure.inputs.iter().map(borrow_argument).collect();
            (borrows, closure_value(closure))
        }
        Some(expr) => (TokenStream::new(), borrowed(expr)),
    }
}

fn borrow_argument(parameter: &Pat) -> TokenStream {
    match untyped(parameter) {
        Pat::Ident(binding) if binding.ident != "self" => {
            let name = &binding.ident;
            quote_spanned!(at(name)=> let #parameter = &#name;)
        }
        _ => TokenStream::new(),
    }
}

/// The body in place where it can be, so that `|user| user.key` borrows the field.
fn closure_value(closure: &ExprClosure) -> TokenStream {
    let ExprClosure { output, body, .. } = closure;
    let leaves_early = has_word(body, "return") || has_punct(body, '?');
    if leaves_early || matches!(output, ReturnType::Type(..)) {
        quote_spanned!(at(body)=> &(|| #output #body)())
    } else {
        borrowed(body)
    }
}

/// Borrows the members of a tuple one by one, since building it would move them.
fn borrowed(expr: &Expr) -> TokenStream {
    match bare(expr) {
        Expr::Tuple(tuple) => {
            let members = tuple.elems.iter().map(borrowed);
            quote_spanned!(at(expr)=> (#(#members,)*))
        }
        Expr::Block(block) if block.block.stmts.len() == 1 => match &block.block.stmts[0] {
            Stmt::Expr(inner, None) => borrowed(inner),
            _ => reference_to(expr),
        },
        _ => reference_to(expr),
    }
}

fn reference_to(expr: &impl ToTokens) -> TokenStream {
    let value = grouped(expr);
    quote_spanned!(at(expr)=> &#value)
}

fn cost(Named { name, value }: &Named, private: &TokenStream) -> TokenStream {
    let name = name.to_string();
    quote!(#private::cost(const { #private::Dimension::new(#name) }, #value))
}
