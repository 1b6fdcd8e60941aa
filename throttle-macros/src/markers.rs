//! Finds each `throttled!(..)` in a body and rewrites it.

use std::mem;

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{ParseStream, Parser};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Item, Macro, Token, parse_quote};

use crate::entry;
use crate::options::Options;
use crate::paced::{Accepts, Hints, Paced};
use crate::syntax::{at, has_word};

const MARKER: &str = "throttled";

pub struct Markers<'a> {
    options: &'a Options,
    /// Whether the code being visited can `.await`.
    pub awaits: bool,
    pub found: usize,
    pub error: Option<syn::Error>,
}

impl<'a> Markers<'a> {
    pub fn new(options: &'a Options, awaits: bool) -> Self {
        Self {
            options,
            awaits,
            found: 0,
            error: None,
        }
    }

    /// Counts the user's import of the marker as used, if there is one.
    ///
    /// A marker works with no import, so the rewritten one does not go through it. The inner glob
    /// finds the module's import, and the outer one stands in for it where there is none.
    pub fn use_import(private: &TokenStream) -> TokenStream {
        quote!({
            use #private::marker::*;
            use throttled as _;
            {
                use self::*;
                use throttled as _;
            }
        })
    }

    /// The path and the input that a marker is given.
    fn rewrite(
        &mut self,
        marker: &TokenTree,
        input: &TokenStream,
        qualified: bool,
    ) -> (TokenStream, TokenStream) {
        self.found += 1;
        if input.is_empty() {
            let message =
                "mark the expression that sends the request: `throttled!(request.send().await)`";
            self.error
                .get_or_insert(syn::Error::new(marker.span(), message));
        }
        let expression = match parse_marked.parse2(input.clone()) {
            Ok(mut expr) => {
                self.visit_expr_mut(&mut expr);
                expr.into_token_stream()
            }
            Err(_) => self.scan(input.clone()),
        };
        let options = self.options;
        let paced = Paced {
            options,
            span: at(&expression),
            expression,
            awaits: self.awaits,
            accepts: if options.may_have_limits() {
                Accepts::AnyValue
            } else {
                Accepts::ResponseOrResult
            },
            hints: Hints::default(),
        };
        let (private, paced) = (options.private(), paced.expand());
        let prefix = (!qualified).then(|| quote!(#private::marker::));
        (quote!(#prefix #marker), quote!(@paced #paced))
    }

    /// Visits a closure or an `async` block. One that `may_escape` gets an entry of its own, so
    /// that it can be spawned or returned and later markers still have theirs.
    fn visit_nested(&mut self, expr: &mut Expr, awaits: bool, may_escape: bool) {
        let (outer, found) = (mem::replace(&mut self.awaits, awaits), self.found);
        visit_mut::visit_expr_mut(self, expr);
        self.awaits = outer;
        if !may_escape || self.found == found {
            return;
        }
        if let Expr::Async(block) = expr {
            entry::move_into(&mut block.block);
        }
        let (private, entry) = (self.options.private(), entry::name());
        *expr = parse_quote!({
            let #entry = #private::Clone::clone(&#entry);
            #expr
        });
    }

    /// Rewrites markers among tokens that have no known grammar, such as the input of `select!`.
    fn scan(&mut self, tokens: TokenStream) -> TokenStream {
        if !has_word(&tokens, MARKER) {
            return tokens;
        }
        let tokens: Vec<_> = tokens.into_iter().collect();
        let mut output = Vec::new();
        let mut rest = tokens.as_slice();
        while !rest.is_empty() {
            let taken = self.scan_next(rest, &mut output);
            rest = &rest[taken..];
        }
        output.into_iter().collect()
    }

    /// Moves what starts `tokens` to `output`, and says how many tokens that was.
    fn scan_next(&mut self, tokens: &[TokenTree], output: &mut Vec<TokenTree>) -> usize {
        if let Some((length, mut block)) = leading_async_block(tokens) {
            self.visit_expr_mut(&mut block);
            output.extend(block.into_token_stream());
            return length;
        }
        match tokens {
            [marker, bang, TokenTree::Group(input), ..] if is_marker(marker, bang) => {
                let qualified = ends_in_path_separator(output);
                // Macros such as `stream!` hide an `async` block.
                let outer = self.awaits;
                self.awaits |= has_word(input, "await");
                let (path, input) = self.rewrite(marker, &input.stream(), qualified);
                self.awaits = outer;
                output.extend(quote!(#path!(#input)));
                3
            }
            [TokenTree::Group(group), ..] => {
                output.push(with_contents(group, self.scan(group.stream())));
                1
            }
            _ => {
                output.push(tokens[0].clone());
                1
            }
        }
    }
}

impl VisitMut for Markers<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Async(block) => {
                let may_escape = block.capture.is_some() || !self.awaits;
                self.visit_nested(expr, true, may_escape);
            }
            Expr::Closure(closure) => {
                let (awaits, moves) = (closure.asyncness.is_some(), closure.capture.is_some());
                self.visit_nested(expr, awaits, moves);
            }
            Expr::Verbatim(tokens) => *tokens = self.scan(mem::take(tokens)),
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }

    /// Markers in a nested function belong to that function's attribute.
    fn visit_item_mut(&mut self, item: &mut Item) {
        if let Item::Macro(definition) = item {
            self.visit_macro_mut(&mut definition.mac);
        }
    }

    fn visit_macro_mut(&mut self, call: &mut Macro) {
        let Some(last) = call
            .path
            .segments
            .last_mut()
            .filter(|last| last.ident == MARKER)
        else {
            call.tokens = self.scan(mem::take(&mut call.tokens));
            return;
        };
        let marker = last.ident.clone().into();
        let qualified = call.path.segments.len() > 1;
        let (path, input) = self.rewrite(&marker, &call.tokens, qualified);
        if !qualified {
            call.path = parse_quote!(#path);
        }
        call.tokens = input;
    }
}

/// `tokens` with each marker giving way to its expression, for when the attribute has an error.
pub fn strip(tokens: TokenStream) -> TokenStream {
    let mut output: Vec<TokenTree> = Vec::new();
    for token in tokens {
        let TokenTree::Group(group) = &token else {
            output.push(token);
            continue;
        };
        if matches!(&output[..], [.., name, bang] if is_marker(name, bang)) {
            output.truncate(output.len() - 2);
            while ends_in_path_separator(&output) {
                output.truncate(output.len().saturating_sub(3));
            }
            let marked = strip(group.stream());
            output.extend(if marked.is_empty() {
                quote!((loop {}))
            } else {
                quote!((#marked))
            });
        } else if has_word(group, MARKER) {
            output.push(with_contents(group, strip(group.stream())));
        } else {
            output.push(token);
        }
    }
    output.into_iter().collect()
}

fn is_marker(name: &TokenTree, bang: &TokenTree) -> bool {
    matches!((name, bang), (TokenTree::Ident(name), TokenTree::Punct(bang)) if name == MARKER && bang.as_char() == '!')
}

fn with_contents(group: &Group, contents: TokenStream) -> TokenTree {
    let mut changed = Group::new(group.delimiter(), contents);
    changed.set_span(group.span());
    changed.into()
}

fn parse_marked(input: ParseStream) -> syn::Result<Expr> {
    // An attribute above this one has been here, and this one's pacing goes around that.
    if input.parse::<Option<Token![@]>>()?.is_some() {
        input.parse::<syn::Ident>()?;
    }
    let expr = input.parse()?;
    input.parse::<Option<Token![,]>>()?;
    Ok(expr)
}

fn leading_async_block(tokens: &[TokenTree]) -> Option<(usize, Expr)> {
    if !matches!(&tokens[0], TokenTree::Ident(word) if word == "async") {
        return None;
    }
    let is_block = |token: &TokenTree| matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace);
    let length = tokens.iter().take(3).position(is_block)? + 1;
    let block = syn::parse2(tokens[..length].iter().cloned().collect()).ok()?;
    Some((length, block))
}

fn ends_in_path_separator(tokens: &[TokenTree]) -> bool {
    matches!(
        tokens,
        [.., TokenTree::Punct(a), TokenTree::Punct(b)] if a.as_char() == ':' && b.as_char() == ':'
    )
}
