//! The attribute on a shared store.

use std::error::Error;
use std::sync::OnceLock;

use tempfile::TempDir;
use throttle_runtime::{Limiter, Status, throttle};

use super::{Response, exhausted, refusal};

fn url(directory: &TempDir) -> String {
    format!("sqlite:{}", directory.path().join("limits.db").display())
}

fn open(url: &str) -> Limiter {
    Limiter::builder().store(url).build().unwrap()
}

/// What another process would find in the store.
fn stored(url: &str) -> Vec<Status> {
    open(url).accounts().wait().unwrap()
}

#[tokio::test]
async fn default_scopes_in_a_store_name_the_program_and_the_function() {
    static URL: OnceLock<String> = OnceLock::new();
    #[throttle(store = URL.get().unwrap())]
    async fn by_option() -> Response {
        exhausted(60)
    }
    #[throttle(limiter = limiter)]
    fn by_limiter(limiter: &Limiter) -> Response {
        exhausted(60)
    }

    let directory = TempDir::new().unwrap();
    let url = URL.get_or_init(|| url(&directory));
    by_option().await;
    by_limiter(&open(url));

    let mut scopes: Vec<_> = stored(url)
        .into_iter()
        .map(|account| account.scope)
        .collect();
    scopes.sort();
    let program = std::env::current_exe().unwrap();
    let prefix = format!(
        "throttle-tests/{}/{}::default_scopes_in_a_store_name_the_program_and_the_function",
        program.file_stem().unwrap().display(),
        module_path!()
    );
    assert_eq!(
        scopes,
        [
            format!("{prefix}::by_limiter"),
            format!("{prefix}::by_option")
        ]
    );
}

#[tokio::test]
async fn a_pause_is_stored_before_the_call_returns_even_in_an_error_that_is_not_send() {
    #[throttle(limiter = limiter, identity = fails)]
    async fn get(limiter: &Limiter, fails: bool) -> Result<reqwest::Response, Box<dyn Error>> {
        let response = reqwest::Response::from(refusal(60).map(|()| ""));
        Ok(if fails {
            response.error_for_status()?
        } else {
            response
        })
    }

    for fails in [false, true] {
        let directory = TempDir::new().unwrap();
        let url = url(&directory);
        let (writer, reader) = (open(&url), open(&url));

        assert_eq!(get(&writer, fails).await.is_err(), fails);

        let accounts = reader.accounts().wait().unwrap();
        assert!(accounts[0].paused_for.is_some());
    }
}
