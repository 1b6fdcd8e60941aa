//! Puts the expansion together: the entry first, then the markers or the whole body paced.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::Result;
use syn::visit_mut::VisitMut;

use crate::function::{Function, Shape};
use crate::markers::{self, Markers};
use crate::options::Options;
use crate::syntax::verbatim;
use crate::whole_body::WholeBody;
use crate::{check, entry};

/// After an error the item is still there, so that its callers raise no errors of their own.
pub fn attribute(options: TokenStream, item: TokenStream) -> TokenStream {
    expand(options, item.clone()).unwrap_or_else(|error| {
        let (error, item) = (error.into_compile_error(), markers::strip(item));
        quote!(#error #item)
    })
}

fn expand(options: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let mut function: Function = syn::parse2(item)?;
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
    let mut markers = Markers::new(options, shape == Shape::Async);
    if shape == Shape::EndsInAsyncBlock {
        // The final block takes the entry itself, and stays in the form that `#[instrument]` seeks.
        for statement in function.body.stmts.iter_mut().rev().skip(1) {
            markers.visit_stmt_mut(statement);
        }
        if let Some(last) = function.final_async_block() {
            markers.awaits = true;
            markers.visit_block_mut(&mut last.block);
            if markers.found > 0 {
                entry::move_into(&mut last.block);
            }
        }
    } else {
        markers.visit_block_mut(&mut function.body);
    }
    markers.error.map_or(Ok(markers.found > 0), Err)
}
