//! Parses the annotated function, and finds out how it runs.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, TokenStreamExt};
use syn::parse::{Parse, ParseStream, Parser};
use syn::visit_mut::{self, VisitMut};
use syn::{
    AssocType, AttrStyle, Attribute, Block, Expr, ExprAsync, Result, ReturnType, Signature, Stmt,
    Token, Type, TypeParamBound, Visibility, braced, parse_quote, token,
};

use crate::syntax::{error, has_word, verbatim};

pub struct Function {
    pub attrs: Vec<Attribute>,
    vis: Visibility,
    pub sig: Signature,
    pub body: Block,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Async,
    Blocking,
    /// Not `async`, but its one way out is a final `async` block, as under `#[async_trait]`.
    EndsInAsyncBlock,
    /// Not `async`, and returns a future that it gets in any other way.
    ReturnsFuture,
}

impl Function {
    pub fn shape(&mut self) -> Shape {
        if self.sig.asyncness.is_some() {
            return Shape::Async;
        }
        let returns_early = self
            .body
            .stmts
            .iter()
            .rev()
            .skip(1)
            .any(|stmt| has_word(stmt, "return"));
        let has_final_block = self.final_async_block().is_some();
        if has_final_block && !returns_early {
            Shape::EndsInAsyncBlock
        } else if has_final_block || self.ends_in_box() || is_future(&self.return_type()) {
            Shape::ReturnsFuture
        } else {
            Shape::Blocking
        }
    }

    pub fn final_async_block(&mut self) -> Option<&mut ExprAsync> {
        async_block(self.tail()?)
    }

    pub fn return_type(&self) -> Type {
        match &self.sig.output {
            ReturnType::Default => parse_quote!(()),
            ReturnType::Type(_, ty) => (**ty).clone(),
        }
    }

    /// The type that a caller ends up with, after any `.await`.
    pub fn output_type(&self, shape: Shape, private: &TokenStream) -> Type {
        let mut ty = self.return_type();
        if matches!(shape, Shape::Async | Shape::Blocking) {
            return ty;
        }
        let mut output = FirstOutput(None);
        output.visit_type_mut(&mut ty);
        output
            .0
            .unwrap_or_else(|| parse_quote!(<#ty as #private::Future>::Output))
    }

    fn tail(&mut self) -> Option<&mut Expr> {
        match self.body.stmts.last_mut()? {
            Stmt::Expr(tail, None) => Some(tail),
            _ => None,
        }
    }

    fn ends_in_box(&mut self) -> bool {
        self.tail().and_then(boxed_future).is_some()
    }
}

impl Parse for Function {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut attrs = input.call(Attribute::parse_outer)?;
        let vis = input.parse()?;
        let sig: Signature = input.parse().map_err(|_| {
            syn::Error::new(
                Span::call_site(),
                "`#[throttle]` goes on a function: move it to the one that sends the request",
            )
        })?;
        if input.peek(Token![;]) {
            return error(
                sig.ident,
                "`#[throttle]` needs a body: move it to the method's implementations",
            );
        }
        let body = (|body: ParseStream| parse_body(body, &mut attrs)).parse2(input.parse()?)?;
        Ok(Self {
            attrs,
            vis,
            sig,
            body,
        })
    }
}

impl ToTokens for Function {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let (outer, inner): (Vec<_>, Vec<_>) = self
            .attrs
            .iter()
            .partition(|attr| matches!(attr.style, AttrStyle::Outer));
        tokens.append_all(outer);
        self.vis.to_tokens(tokens);
        self.sig.to_tokens(tokens);
        self.body.brace_token.surround(tokens, |tokens| {
            tokens.append_all(inner);
            tokens.append_all(&self.body.stmts);
        });
    }
}

/// `ty` with `_` for each `impl Trait`, so that it can be written inside a body.
pub fn nameable(mut ty: Type) -> Type {
    struct Erase;
    impl VisitMut for Erase {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            match ty {
                Type::ImplTrait(_) => *ty = parse_quote!(_),
                _ => visit_mut::visit_type_mut(self, ty),
            }
        }
    }
    Erase.visit_type_mut(&mut ty);
    ty
}

/// A half-typed body is passed on as it is: the compiler reports it, and editors keep working.
fn parse_body(input: ParseStream, attrs: &mut Vec<Attribute>) -> Result<Block> {
    let whole = input.cursor().token_stream();
    let content;
    let brace_token: token::Brace = braced!(content in input);
    attrs.extend(content.call(Attribute::parse_inner)?);
    let tokens: TokenStream = content.parse()?;
    let stmts = Block::parse_within
        .parse2(tokens)
        .unwrap_or_else(|_| vec![verbatim(whole)]);
    Ok(Block { brace_token, stmts })
}

fn async_block(expr: &mut Expr) -> Option<&mut ExprAsync> {
    match expr {
        Expr::Async(block) => Some(block),
        Expr::Group(group) => async_block(&mut group.expr),
        Expr::Paren(paren) => async_block(&mut paren.expr),
        Expr::Cast(cast) => async_block(&mut cast.expr),
        _ => async_block(boxed_future(expr)?),
    }
}

/// The `x` of `Box::pin(x)`, `x.boxed()` or `x.boxed_local()`.
fn boxed_future(expr: &mut Expr) -> Option<&mut Expr> {
    match expr {
        Expr::Call(call) => {
            let Expr::Path(function) = &*call.func else {
                return None;
            };
            let names = function
                .path
                .segments
                .iter()
                .rev()
                .map(|segment| &segment.ident);
            let is_box_pin = names.take(2).eq(&["pin", "Box"]);
            call.args.first_mut().filter(|_| is_box_pin)
        }
        Expr::MethodCall(call) if call.method == "boxed" || call.method == "boxed_local" => {
            Some(&mut call.receiver)
        }
        _ => None,
    }
}

/// Goes by the name, since a macro cannot see through an alias.
fn is_future(ty: &Type) -> bool {
    let names_future = |path: &syn::Path| {
        path.segments.last().is_some_and(|last| {
            last.ident.to_string().ends_with("Future")
                || (last.ident == "Pin" && has_word(&last.arguments, "Future"))
        })
    };
    match ty {
        Type::Group(group) => is_future(&group.elem),
        Type::Path(ty) => names_future(&ty.path),
        Type::ImplTrait(ty) => ty.bounds.iter().any(
            |bound| matches!(bound, TypeParamBound::Trait(bound) if names_future(&bound.path)),
        ),
        _ => false,
    }
}

/// Finds the `T` of the outermost `Output = T`.
struct FirstOutput(Option<Type>);

impl VisitMut for FirstOutput {
    fn visit_assoc_type_mut(&mut self, binding: &mut AssocType) {
        if self.0.is_none() && binding.ident == "Output" {
            self.0 = Some(binding.ty.clone());
        }
    }
}
