//! Keeps the order in which arguments are dropped when the body moves into a block of its own.
//!
//! A block captures only what it uses, and drops that before the rest. So the block takes every
//! argument and binds it again, as the compiler does for an `async fn`:
//!
//! ```text
//! fn f(a: A, (b, _): B) { body }
//! fn f(a: A, arg1: B) { move || { let a = a; let mut arg1 = arg1; let (b, _) = arg1; body } }
//! ```

use proc_macro2::{TokenStream, TokenTree};
use quote::quote;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, FnArg, Ident, Pat, PatIdent, PatType, Signature, Type, parse_quote};

use crate::function::Function;
use crate::syntax::{any_token, hidden};

/// Attributes that are surely not macros that look arguments up by name, as `#[instrument]` does.
const INERT: [&str; 11] = [
    "allow",
    "cfg",
    "cold",
    "deny",
    "deprecated",
    "doc",
    "expect",
    "forbid",
    "inline",
    "must_use",
    "warn",
];

/// The names that the arguments bind, `self` included.
pub fn names(sig: &Signature) -> Vec<Ident> {
    let names = |argument: &FnArg| match argument {
        FnArg::Receiver(receiver) => vec![receiver.self_token.into()],
        FnArg::Typed(typed) => bindings(&typed.pat),
    };
    sig.inputs.iter().flat_map(names).collect()
}

/// The statements that take the arguments into the block. `options` are the tokens that use
/// arguments outside it.
pub fn rebind(function: &mut Function, options: &TokenStream) -> TokenStream {
    let is_inert = |attr: &Attribute| INERT.iter().any(|name| attr.path().is_ident(name));
    let may_rename = function.attrs.iter().all(is_inert);
    let rebind = |(index, argument): (usize, &mut FnArg)| match argument {
        // The first argument is dropped last anyway. Borrowing it captures all its fields.
        FnArg::Receiver(receiver) => {
            let this = receiver.self_token;
            quote!(let _ = &#this;)
        }
        FnArg::Typed(typed) if matches!(*typed.ty, Type::Reference(_)) => TokenStream::new(),
        FnArg::Typed(typed) => {
            let used_outside = bindings(&typed.pat)
                .iter()
                .any(|name| mentions(options, name));
            rebind_value(typed, index, used_outside, may_rename && !used_outside)
        }
    };
    function
        .sig
        .inputs
        .iter_mut()
        .enumerate()
        .map(rebind)
        .collect()
}

fn rebind_value(
    argument: &mut PatType,
    index: usize,
    used_outside: bool,
    may_rename: bool,
) -> TokenStream {
    let pattern = (*argument.pat).clone();
    let plain_name = match &pattern {
        Pat::Ident(PatIdent {
            by_ref: None,
            subpat: None,
            ident,
            ..
        }) => Some(ident),
        _ => None,
    };
    // Clippy objects to a use of `_x`, so that is renamed like a pattern.
    let name = match plain_name {
        Some(name) if !name.to_string().starts_with('_') => name.clone(),
        _ if !may_rename => return TokenStream::new(),
        Some(name) => hidden(&name.to_string()),
        None => hidden(&format!("arg{index}")),
    };

    let attrs = argument.attrs.clone();
    argument.attrs.retain(|attr| attr.path().is_ident("cfg"));
    let cfgs = &argument.attrs;
    *argument.pat = parse_quote!(#name);

    let binding = if plain_name.is_some() {
        // The tuple keeps Clippy from taking `let _x = ..` for a statement with no effect.
        quote!(#(#attrs)* let (#pattern,) = (#name,);)
    } else {
        quote!(#(#cfgs)* let mut #name = #name; #(#attrs)* let #pattern = #name;)
    };
    let counts_as_used = used_outside.then(|| quote!(#(#cfgs)* let _ = &#name;));
    quote!(#binding #counts_as_used)
}

fn bindings(pattern: &Pat) -> Vec<Ident> {
    struct Collect(Vec<Ident>);
    impl VisitMut for Collect {
        fn visit_pat_ident_mut(&mut self, binding: &mut PatIdent) {
            self.0.push(binding.ident.clone());
            visit_mut::visit_pat_ident_mut(self, binding);
        }
    }
    let mut names = Collect(Vec::new());
    names.visit_pat_mut(&mut pattern.clone());
    names.0
}

fn mentions(tokens: &TokenStream, name: &Ident) -> bool {
    let placeholder = format!("{{{name}");
    any_token(tokens, &|token| match token {
        TokenTree::Ident(ident) => ident == name,
        TokenTree::Literal(text) => text.to_string().contains(&placeholder),
        _ => false,
    })
}
