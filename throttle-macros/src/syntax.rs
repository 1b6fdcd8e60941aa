//! Small questions about tokens and expressions.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Expr, ExprLit, Ident, Lit, LitStr, Pat, Stmt};

/// A name for generated code, which the user's code can neither see nor shadow.
pub fn hidden(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

/// A span at which errors point to `tokens`, while lints still see generated code.
pub fn at(tokens: &impl ToTokens) -> Span {
    let first = tokens.to_token_stream().into_iter().next();
    first.map_or_else(Span::mixed_site, |token| {
        Span::mixed_site().located_at(token.span())
    })
}

/// Whether any token, however deeply nested, passes `test`.
pub fn any_token(tokens: &impl ToTokens, test: &impl Fn(&TokenTree) -> bool) -> bool {
    tokens
        .to_token_stream()
        .into_iter()
        .any(|token| match &token {
            TokenTree::Group(group) => any_token(&group.stream(), test),
            _ => test(&token),
        })
}

/// Whether `word` occurs as an identifier or a keyword.
pub fn has_word(tokens: &impl ToTokens, word: &str) -> bool {
    any_token(
        tokens,
        &|token| matches!(token, TokenTree::Ident(ident) if ident == word),
    )
}

pub fn has_punct(tokens: &impl ToTokens, mark: char) -> bool {
    any_token(
        tokens,
        &|token| matches!(token, TokenTree::Punct(punct) if punct.as_char() == mark),
    )
}

/// `expr` without parentheses, or the invisible ones that `macro_rules!` puts around a fragment.
pub fn bare(expr: &Expr) -> &Expr {
    match expr {
        Expr::Group(group) => bare(&group.expr),
        Expr::Paren(paren) => bare(&paren.expr),
        _ => expr,
    }
}

/// A closure's parameter without its type.
pub fn untyped(parameter: &Pat) -> &Pat {
    match parameter {
        Pat::Type(typed) => &typed.pat,
        _ => parameter,
    }
}

pub fn string_literal(expr: &Expr) -> Option<&LitStr> {
    match bare(expr) {
        Expr::Lit(ExprLit {
            lit: Lit::Str(text),
            ..
        }) => Some(text),
        _ => None,
    }
}

/// Whether `expr` is a `static` or a `const`, going by its capitals, and so can be borrowed for good.
pub fn is_static(expr: &Expr) -> bool {
    match bare(expr) {
        Expr::Reference(reference) => is_static(&reference.expr),
        Expr::Unary(unary) => is_static(&unary.expr),
        Expr::Path(path) => path
            .path
            .segments
            .last()
            .is_some_and(|segment| !segment.ident.to_string().contains(char::is_lowercase)),
        _ => false,
    }
}

/// The candidate that `word` is most likely a misspelling of.
pub fn closest<T: AsRef<str>>(word: &str, candidates: impl IntoIterator<Item = T>) -> Option<T> {
    candidates
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(word, candidate.as_ref()), candidate))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

pub fn verbatim(tokens: TokenStream) -> Stmt {
    Stmt::Expr(Expr::Verbatim(tokens), None)
}

/// An error that underlines all of `tokens`.
pub fn error<T>(tokens: impl ToTokens, message: impl std::fmt::Display) -> syn::Result<T> {
    Err(syn::Error::new_spanned(tokens, message))
}

/// `expr` in parentheses at its own place, safe to put after `&`.
pub fn grouped(expr: &impl ToTokens) -> TokenStream {
    quote::quote_spanned!(at(expr)=> (#expr))
}

/// `expr` as a block.
pub fn braced(expr: &Expr) -> TokenStream {
    if matches!(expr, Expr::Block(_)) {
        expr.to_token_stream()
    } else {
        quote::quote!({ #expr })
    }
}
