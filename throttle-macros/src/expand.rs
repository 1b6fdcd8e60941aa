//! Puts the expansion together: the entry first, then the markers or the whole body paced.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::visit_mut::VisitMut;
use syn::{Block, Expr, Result, ReturnType, Stmt, Type};

use crate::function::{Function, Shape, nameable};
use crate::markers::Markers;
use crate::options::Options;
use crate::paced::{Accepts, Paced};
use crate::syntax::{at, error, has_word, hidden};
use crate::{arguments, check, entry};

/// After an error the item is still there, so that its callers raise no errors of their own.
pub fn attribute(options: TokenStream, item: TokenStream) -> TokenStream {
    let mut function: Function = match syn::parse2(item.clone()) {
        Ok(function) => function,
        Err(error) => return [error.into_compile_error(), item].into_iter().collect(),
    };
    expand(options, function.clone()).unwrap_or_else(|error| {
        Markers::new(None, false).visit_block_mut(&mut function.body);
        let error = error.into_compile_error();
        quote!(#error #function)
    })
}

fn expand(options: TokenStream, mut function: Function) -> Result<TokenStream> {
    let options: Options = syn::parse2(options)?;
    check::all(&options, &function)?;
    let shape = function.shape();

    let mut entry = entry::statement(&options);
    if rewrite_markers(&options, &mut function, shape)? {
        entry.extend(Markers::use_import(&options.private()));
    } else {
        WholeBody::new(&options, &function, shape).pace(&mut function)?;
    }
    function.body.stmts.insert(0, verbatim(entry));
    Ok(function.into_token_stream())
}

/// Says whether there were any.
fn rewrite_markers(options: &Options, function: &mut Function, shape: Shape) -> Result<bool> {
    let mut markers = Markers::new(Some(options), shape == Shape::Async);
    if shape == Shape::EndsInAsyncBlock {
        // The final block takes the entry itself, and stays in the form that `#[instrument]` seeks.
        for statement in function.body.stmts.iter_mut().rev().skip(1) {
            markers.visit_stmt_mut(statement);
        }
        if let Some(last) = function.final_async_block() {
            markers.awaits = true;
            markers.visit_block_mut(&mut last.block);
            if markers.found > 0 {
                take_entry(&mut last.block);
            }
        }
    } else {
        markers.visit_block_mut(&mut function.body);
    }
    markers.error.map_or(Ok(markers.found > 0), Err)
}

/// Paces a function that has no markers, by moving its body into a block that `return` and `?`
/// cannot leave unobserved.
struct WholeBody<'a> {
    options: &'a Options,
    private: TokenStream,
    shape: Shape,
    output: Type,
    opaque: bool,
    span: proc_macro2::Span,
}

impl<'a> WholeBody<'a> {
    fn new(options: &'a Options, function: &Function, shape: Shape) -> Self {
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
            opaque: has_word(&output, "impl"),
            output: nameable(output),
            span,
        }
    }

    fn pace(&self, function: &mut Function) -> Result<()> {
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
        take_entry(&mut last.block);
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
            opaque: self.opaque,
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

/// Moves the entry into an `async` block, even one without `move`, since the block outlives the call.
fn take_entry(block: &mut Block) {
    let entry = entry::name();
    block
        .stmts
        .insert(0, verbatim(quote!(let #entry = #entry;)));
}

fn verbatim(tokens: TokenStream) -> Stmt {
    Stmt::Expr(Expr::Verbatim(tokens), None)
}
