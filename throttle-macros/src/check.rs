//! Finds the mistakes that parse, and says what to write instead.

use syn::visit_mut::VisitMut;
use syn::{Expr, ExprClosure, ExprLit, ExprPath, Ident, Lit, LitStr, Pat, Result};

use crate::arguments;
use crate::function::Function;
use crate::options::{Named, Options};
use crate::store_url;
use crate::syntax::{bare, closest, error, string_literal, untyped};

pub fn all(options: &Options, function: &Function) -> Result<()> {
    if let Some(constness) = function.sig.constness {
        return error(
            constness,
            "a throttled function cannot be `const`: remove this",
        );
    }
    settings_beside_limiter(options)?;
    options
        .windows
        .iter()
        .chain(&options.max_block)
        .try_for_each(duration)?;
    options.settings.iter().try_for_each(setting)?;
    costs(&options.costs)?;

    let arguments = arguments::names(&function.sig);
    options
        .evaluated_once()
        .try_for_each(|expr| sees_no_argument(expr, &arguments))?;
    match options.identity.as_ref().map(bare) {
        Some(Expr::Closure(closure)) => identity_closure(closure, &arguments),
        _ => Ok(()),
    }
}

fn settings_beside_limiter(options: &Options) -> Result<()> {
    if options.limiter.is_none() {
        return Ok(());
    }
    let advice = |method: &dyn std::fmt::Display| {
        format!(
            "the `limiter` holds the settings: move this to its `Limiter::builder().{method}(...)`"
        )
    };
    match (options.windows.first(), options.settings.first()) {
        (Some(window), _) => error(window, advice(&"windows")),
        (_, Some(Named { name, .. })) => error(name, advice(name)),
        _ => Ok(()),
    }
}

fn duration(expr: &Expr) -> Result<()> {
    match bare(expr) {
        Expr::Lit(ExprLit {
            lit: Lit::Str(text),
            ..
        }) if text.value().contains('/') => error(
            expr,
            format!("a rate has a name: write `limits = {:?}`", text.value()),
        ),
        Expr::Lit(_) => error(
            expr,
            "expected a duration, such as `Duration::MINUTE` or `Duration::SECOND * 10`",
        ),
        _ => Ok(()),
    }
}

fn setting(Named { name, value }: &Named) -> Result<()> {
    let Some(text) = string_literal(value) else {
        return Ok(());
    };
    match name.to_string().as_str() {
        "limits" => limits(text),
        "store" => {
            store_url::feature(&text.value()).map_or_else(|why| error(text, why), |_| Ok(()))
        }
        "parse_counts" | "parse_resets" => error(
            text,
            format!("`{name}` takes a function or a closure from `&str`, without quotes"),
        ),
        _ => header_name(text),
    }
}

/// Checks the outline only. The runtime reads the counts and the periods.
fn limits(text: &LitStr) -> Result<()> {
    let is_rate = |rate: &str| {
        rate.split_once('/').is_some_and(|(count, period)| {
            count.contains(|c| matches!(c, '1'..='9')) && period.contains(char::is_alphabetic)
        })
    };
    let limits = text.value();
    let mut rates = limits
        .split(',')
        .filter(|rate| !rate.trim().is_empty())
        .peekable();
    if rates.peek().is_some() && rates.all(is_rate) {
        return Ok(());
    }
    error(
        text,
        r#"expected a count above 0 and a period for each limit, as in "60/1m, 5000/1h""#,
    )
}

fn header_name(text: &LitStr) -> Result<()> {
    // The `token` rule of RFC 9110.
    let allowed = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
    let name = text.value();
    if !name.is_empty() && name.chars().all(allowed) {
        return Ok(());
    }
    error(
        text,
        r#"expected a header's name alone, such as "X-RateLimit-Limit""#,
    )
}

fn costs(costs: &[Named]) -> Result<()> {
    for (index, Named { name, .. }) in costs.iter().enumerate() {
        if costs[..index].iter().any(|earlier| earlier.name == *name) {
            return error(
                name,
                format!("`{name}` is given twice; add the two amounts"),
            );
        }
    }
    Ok(())
}

fn sees_no_argument(expr: &Expr, arguments: &[Ident]) -> Result<()> {
    struct Find<'a> {
        arguments: &'a [Ident],
        found: Option<Ident>,
    }
    impl VisitMut for Find<'_> {
        fn visit_expr_path_mut(&mut self, path: &mut ExprPath) {
            let argument = path
                .path
                .get_ident()
                .filter(|name| self.arguments.contains(name));
            self.found = self.found.take().or_else(|| argument.cloned());
        }
        // These can bind an argument's name anew, so they are left to the compiler.
        fn visit_expr_closure_mut(&mut self, _: &mut ExprClosure) {}
        fn visit_block_mut(&mut self, _: &mut syn::Block) {}
        fn visit_arm_mut(&mut self, _: &mut syn::Arm) {}
    }

    let mut find = Find {
        arguments,
        found: None,
    };
    find.visit_expr_mut(&mut expr.clone());
    find.found.map_or(Ok(()), |name| {
        error(
            &name,
            format!(
                "this option is evaluated once, so it cannot use the argument `{name}`: \
                 use a constant, or build a `Limiter` and pass it as `limiter = ...`"
            ),
        )
    })
}

fn identity_closure(closure: &ExprClosure, arguments: &[Ident]) -> Result<()> {
    for parameter in &closure.inputs {
        let pattern = untyped(parameter);
        let Pat::Ident(binding) = pattern else {
            return error(
                pattern,
                "expected the name of an argument, as in `identity = |api_key| api_key`",
            );
        };
        let name = &binding.ident;
        if !arguments.contains(name) {
            let advice = match closest(&name.to_string(), arguments.iter().map(Ident::to_string)) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => "the closure's parameters name the arguments that it borrows".into(),
            };
            return error(
                name,
                format!("the function has no argument `{name}`; {advice}"),
            );
        }
    }
    Ok(())
}
