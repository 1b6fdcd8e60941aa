//! Makes a doctest of every Rust block in the manual. Each page takes one line.

macro_rules! pages {
    ($($name:ident: $path:literal,)+) => {$(
        #[doc = include_str!(concat!("../../", $path))]
        mod $name {}
    )+};
}

pages! {
    adapters: "docs/adapters.md",
    attribute: "docs/attribute.md",
    limiter: "docs/limiter.md",
    providers: "docs/providers.md",
    readme: "README.md",
    recipes: "docs/recipes.md",
    stores: "docs/stores.md",
}
