//! Paces a function that has no markers. Its body moves into a block of its own, so that no
//! `return` or `?` can leave unobserved:
//!
//! ```text
//! async fn get() -> T { body }
//! async fn get() -> T { paced!(async move { body }.await) }
//! ```

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{Block, Expr, Result, ReturnType, Stmt, Type};

use crate::function::{Function, Shape, nameable};
use crate::options::Options;
use crate::paced::{Accepts, Hints, Paced};
use crate::syntax::{at, error, has_word, hidden, verbatim};
use crate::{arguments, entry};

pub struct WholeBody<'a> {
    options: &'a Options,
    private: TokenStream,
    shape: Shape,
    output: Type,
    hints: Hints,
    span: Span,
}

impl<'a> WholeBody<'a> {
    pub fn new(options: &'a Options, function: &Function, shape: Shape) -> Self {
        let private = options.private();
        let output = function.output_type(shape, &private);
        let span = match &function.sig.output {
            ReturnType::Default => at(&function.sig.ident),
            ReturnType::Type(..) if shape == Shape::EndsInAsyncBlock => at(&function.sig.ident),
            ReturnType::Type(_, ty) => at(ty),
        };
        Self {
            options,
            private,
            shape,
            hints: Hints::of(&output),
            output: nameable(output),
            span,
        }
    }

    pub fn pace(&self, function: &mut Function) -> Result<()> {
        match self.shape {
            Shape::Async | Shape::Blocking => self.pace_body(function),
            Shape::EndsInAsyncBlock => self.pace_final_block(function),
            Shape::ReturnsFuture => self.pace_returned_future(function)?,
        }
        Ok(())
    }

    fn pace_body(&self, function: &mut Function) {
        // A body that is run again has to leave the arguments where they are.
        let moves = self.options.retries.is_none();
        let arguments =
            moves.then(|| arguments::rebind(function, &self.options.evaluated_each_call()));
        let paced = self.paced(self.run(&function.body, moves, arguments.as_ref()));
        function.body.stmts = vec![verbatim(paced)];
    }

    fn pace_final_block(&self, function: &mut Function) {
        let Some(last) = function.final_async_block() else {
            return;
        };
        let repeats = self.options.retries.is_some();
        if repeats && let Some(body) = async_trait_body(&mut last.block) {
            body.stmts = vec![verbatim(self.paced(self.run(body, false, None)))];
            return;
        }
        let paced = self.paced(self.run(&last.block, last.capture.is_some() && !repeats, None));
        last.block.stmts = vec![verbatim(self.returns(&self.output)), verbatim(paced)];
        entry::move_into(&mut last.block);
    }

    /// The future is made at once, as it was, and first polled when there is a permit.
    fn pace_returned_future(&self, function: &mut Function) -> Result<()> {
        if let Some(retries) = &self.options.retries {
            return error(
                retries,
                "a future can be run only once: for `retries`, make this an `async fn`, \
                 or mark the send inside an `async` block with `throttled!`",
            );
        }
        let (private, future) = (&self.private, hidden("future"));
        let returned = function.return_type();
        let is_boxed = !matches!(returned, Type::ImplTrait(_));
        let body = self.typed(&nameable(returned), &function.body);
        let (returns, paced) = (
            self.returns(&self.output),
            self.paced(quote!(#future.await)),
        );
        let mut wrapper = quote!(async move { #returns #paced });
        if is_boxed {
            wrapper = quote!(#private::Box::pin(#wrapper));
        }
        let make = quote!(let #future = #private::run(move || { #body }););
        function.body.stmts = vec![verbatim(make), verbatim(wrapper)];
        Ok(())
    }

    fn paced(&self, expression: TokenStream) -> TokenStream {
        let paced = Paced {
            options: self.options,
            expression,
            awaits: self.shape != Shape::Blocking,
            accepts: if self.options.has_limits() {
                Accepts::AnyValue
            } else {
                Accepts::Response
            },
            span: self.span,
            hints: self.hints,
        };
        paced.expand()
    }

    /// An expression that runs `body` to its end or to its `return`.
    fn run(&self, body: &Block, moves: bool, arguments: Option<&TokenStream>) -> TokenStream {
        let (private, body) = (&self.private, self.typed(&self.output, body));
        let capture = moves.then(|| quote!(move));
        if self.shape == Shape::Blocking {
            quote!(#private::run(#capture || { #arguments #body }))
        } else {
            quote!(async #capture { #arguments #body }.await)
        }
    }

    /// `body` with its type stated first, so that `?`, `.into()` and coercions work as they did.
    ///
    /// The `if` drops the temporaries of the body's last expression before the arguments, in
    /// every edition, and keeps a body that never ends from making generated code unreachable.
    fn typed(&self, ty: &Type, body: &Block) -> TokenStream {
        let (private, returns) = (&self.private, self.returns(ty));
        quote!(#returns if true #body else { #private::never() })
    }

    fn returns(&self, ty: &Type) -> TokenStream {
        let private = &self.private;
        quote!(if false { return #private::never::<#ty>(); })
    }
}

/// The user's own block inside what `#[async_trait]` made of it, after the arguments were moved.
fn async_trait_body(block: &mut Block) -> Option<&mut Block> {
    block
        .stmts
        .iter_mut()
        .find_map(|statement| match statement {
            Stmt::Local(local) if has_word(&local.pat, "__ret") => {
                match &mut *local.init.as_mut()?.expr {
                    Expr::Block(body) => Some(&mut body.block),
                    _ => None,
                }
            }
            _ => None,
        })
}
