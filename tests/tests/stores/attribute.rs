//! Functions that name a store in their attribute.

use std::sync::LazyLock;

use anyhow::Result;
use http::Response;
use throttle_runtime::{Limiter, throttle};
use throttle_tests::stores::success;

use crate::support::HOUR;

/// The attributes keep the file open until the process ends.
static URL: LazyLock<String> = LazyLock::new(|| {
    let directory = concat!(env!("CARGO_TARGET_TMPDIR"), "/attribute-store");
    let _ = std::fs::remove_dir_all(directory);
    std::fs::create_dir_all(directory).unwrap();
    format!("sqlite:{directory}/limits.db")
});

#[throttle(store = URL, scope = "both")]
fn blocking() -> Response<()> {
    success(10, 9, HOUR)
}

#[throttle(store = &URL, scope = "both")]
async fn asynchronous() -> Response<()> {
    std::future::ready(success(10, 8, HOUR)).await
}

#[throttle(store = &*URL)]
fn fetch() -> Response<()> {
    success(10, 5, HOUR)
}

mod other {
    #[super::throttle(store = super::URL.as_str())]
    pub fn fetch() -> super::Response<()> {
        super::success(10, 4, super::HOUR)
    }
}

#[tokio::test]
async fn a_scope_is_shared_and_a_default_one_names_its_package_program_and_module() -> Result<()> {
    blocking();
    asynchronous().await;
    fetch();
    other::fetch();

    let limiter = Limiter::builder().store(&*URL).build()?;
    let accounts = limiter.accounts().await?;
    let program = std::env::current_exe()?;
    let program = format!("throttle-tests/{}", program.file_stem().unwrap().display());
    let found = accounts
        .iter()
        .map(|a| (a.scope.clone(), a.windows[0].remaining));
    let expected = [
        ("both".to_owned(), 8),
        (format!("{program}/stores::attribute::fetch"), 5),
        (format!("{program}/stores::attribute::other::fetch"), 4),
    ];
    assert_eq!(found.collect::<Vec<_>>(), expected);
    Ok(())
}
