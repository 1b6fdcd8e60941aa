//! Parses what stands between the attribute's parentheses.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Expr, ExprClosure, Ident, Path, Result, Token, parenthesized, token};

use crate::syntax::{bare, closest, error, string_literal};

/// The options that are passed to the limiter's builder under their own names.
const SETTINGS: [&str; 7] = [
    "limit_header",
    "remaining_header",
    "reset_header",
    "parse_counts",
    "parse_resets",
    "limits",
    "store",
];

const OTHER_OPTIONS: [&str; 8] = [
    "identity",
    "scope",
    "cost",
    "max_block",
    "on_max_block",
    "retries",
    "limiter",
    "crate",
];

const BUILDER_ONLY: [&str; 4] = ["default_window", "profile", "refusal_test", "even_spacing"];

#[derive(Default)]
pub struct Options {
    pub windows: Vec<Expr>,
    pub settings: Vec<Named>,
    pub identity: Option<Expr>,
    pub scope: Option<Expr>,
    pub costs: Vec<Named>,
    pub max_block: Option<Expr>,
    pub on_max_block: OnMaxBlock,
    pub retries: Option<Expr>,
    pub limiter: Option<Expr>,
    runtime: Option<Path>,
}

/// `name = value`
pub struct Named {
    pub name: Ident,
    pub value: Expr,
}

#[derive(Default)]
pub enum OnMaxBlock {
    #[default]
    Wait,
    Fail(Ident),
    Closure(ExprClosure),
}

impl Options {
    /// The path of the runtime's hidden module.
    pub fn private(&self) -> TokenStream {
        let runtime = self
            .runtime
            .as_ref()
            .map_or_else(|| quote!(::throttle_runtime), Path::to_token_stream);
        quote!(#runtime::__private)
    }

    /// Whether there may be limits to keep even if no response is ever read.
    pub fn may_have_limits(&self) -> bool {
        self.limiter.is_some() || self.has_limits()
    }

    pub fn has_limits(&self) -> bool {
        self.settings.iter().any(|setting| setting.name == "limits")
    }

    /// The expressions that are evaluated at the first call only.
    pub fn evaluated_once(&self) -> impl Iterator<Item = &Expr> {
        let settings = self.settings.iter().map(|setting| &setting.value);
        self.windows
            .iter()
            .chain(settings)
            .chain(&self.max_block)
            .chain(&self.retries)
    }

    /// The tokens of every option that can see the arguments.
    pub fn evaluated_each_call(&self) -> TokenStream {
        let Self {
            identity,
            scope,
            limiter,
            ..
        } = self;
        let costs = self.costs.iter().map(|cost| &cost.value);
        let mut tokens = quote!(#identity #scope #limiter #(#costs)*);
        if let OnMaxBlock::Closure(closure) = &self.on_max_block {
            closure.to_tokens(&mut tokens);
        }
        tokens
    }

    fn parse_window(&mut self, input: ParseStream, leading: bool) -> Result<()> {
        let window: Expr = input.parse()?;
        if !leading {
            return error(
                window,
                "expected `name = value`; durations go before the named options",
            );
        }
        self.windows.push(window);
        Ok(())
    }

    fn parse_named(&mut self, name: Ident, input: ParseStream) -> Result<()> {
        let option = name.to_string();
        if option == "cost" {
            return self.parse_costs(&name, input);
        }
        if input.parse::<Option<Token![=]>>()?.is_none() || at_end_of_option(input) {
            return error(
                &name,
                format!("`{name}` takes a value: write `{name} = ...`"),
            );
        }
        if option == "crate" {
            self.runtime = Some(parse_path(input)?);
            return Ok(());
        }
        let value = input.parse()?;
        match option.as_str() {
            "identity" => self.identity = Some(value),
            "scope" => self.scope = Some(value),
            "max_block" => self.max_block = Some(value),
            "on_max_block" => self.on_max_block = OnMaxBlock::new(&value)?,
            "retries" => self.retries = Some(value),
            "limiter" => self.limiter = Some(value),
            _ => self.settings.push(Named { name, value }),
        }
        Ok(())
    }

    fn parse_costs(&mut self, name: &Ident, input: ParseStream) -> Result<()> {
        if input.peek(token::Paren) {
            let costs;
            parenthesized!(costs in input);
            self.costs
                .extend(costs.parse_terminated(parse_cost, Token![,])?);
        }
        if self.costs.is_empty() {
            return error(name, COST_FORM);
        }
        Ok(())
    }
}

impl Parse for Options {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut options = Self::default();
        let mut given = Vec::new();
        while !input.is_empty() {
            if starts_named_option(input) {
                let name = parse_name(input, &given)?;
                given.push(name.clone());
                options.parse_named(name, input)?;
            } else {
                options.parse_window(input, given.is_empty())?;
            }
            if !at_end_of_option(input) {
                return Err(input.error("expected `,` between options"));
            }
            input.parse::<Option<Token![,]>>()?;
        }
        Ok(options)
    }
}

impl OnMaxBlock {
    fn new(value: &Expr) -> Result<Self> {
        match bare(value) {
            Expr::Path(path) if path.path.is_ident("wait") => Ok(Self::Wait),
            Expr::Path(path) if path.path.is_ident("fail") => {
                Ok(Self::Fail(path.path.segments[0].ident.clone()))
            }
            Expr::Closure(closure) if closure.inputs.len() == 1 && closure.asyncness.is_none() => {
                Ok(Self::Closure(closure.clone()))
            }
            _ => error(
                value,
                "expected `wait`, `fail` or a closure such as `|error| Err(MyError::Busy(error))`",
            ),
        }
    }
}

const COST_FORM: &str =
    "a cost names its dimension: write `cost(tokens = ...)` or `cost(requests = ...)`";

fn parse_cost(input: ParseStream) -> Result<Named> {
    if !(input.peek(Ident::peek_any) && input.peek2(Token![=])) {
        return Err(input.error(COST_FORM));
    }
    let name = input.call(Ident::parse_any)?.unraw();
    input.parse::<Token![=]>()?;
    Ok(Named {
        name,
        value: input.parse()?,
    })
}

/// Takes a path in quotes too, since serde's `crate` option is written so.
fn parse_path(input: ParseStream) -> Result<Path> {
    let value: Expr = input.parse()?;
    match (bare(&value), string_literal(&value)) {
        (Expr::Path(path), _) => Ok(path.path.clone()),
        (_, Some(text)) => text.parse(),
        _ => error(
            value,
            "expected the path of the runtime, such as `crate = my_facade::throttle`",
        ),
    }
}

fn names() -> impl Iterator<Item = &'static str> {
    OTHER_OPTIONS.into_iter().chain(SETTINGS)
}

fn at_end_of_option(input: ParseStream) -> bool {
    input.is_empty() || input.peek(Token![,])
}

/// Tells an option, even a miswritten one, from a duration such as `period()` or `crate::PERIOD`.
fn starts_named_option(input: ParseStream) -> bool {
    let ahead = input.fork();
    let Ok(name) = ahead.call(Ident::parse_any) else {
        return false;
    };
    if ahead.peek(Token![::]) {
        return false;
    }
    let assigns = |input: ParseStream| input.peek(Token![=]) || input.peek(Token![:]);
    let holds_assignment = || -> Result<bool> {
        let inner;
        parenthesized!(inner in ahead);
        Ok(inner.peek2(Token![=]))
    };
    assigns(&ahead) || names().any(|known| name == known) || holds_assignment().unwrap_or(false)
}

fn parse_name(input: ParseStream, given: &[Ident]) -> Result<Ident> {
    let name = input.call(Ident::parse_any)?;
    if given.contains(&name) {
        return error(&name, format!("`{name}` is given twice; remove one"));
    }
    if names().any(|known| name == known) {
        return Ok(name);
    }
    let advice = advice_on_unknown(&name.to_string());
    error(&name, format!("unknown option `{name}`; {advice}"))
}

fn advice_on_unknown(name: &str) -> String {
    if BUILDER_ONLY.contains(&name) {
        return format!(
            "call `Limiter::builder().{name}(...)` and pass the limiter as `limiter = ...`"
        );
    }
    let meant = match name {
        "window" | "windows" | "period" | "duration" => {
            return "durations go first, without a name: `#[throttle(Duration::MINUTE)]`".into();
        }
        "key" | "api_key" => Some("identity"),
        "rate" | "quota" => Some("limits"),
        "timeout" | "max_wait" => Some("max_block"),
        "max_retries" => Some("retries"),
        _ => closest(name, names()),
    };
    match meant {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => format!(
            "the options are `{}`",
            names().collect::<Vec<_>>().join("`, `")
        ),
    }
}
