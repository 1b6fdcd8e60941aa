//! `status`, `clear` and `set-limit`, beside a limiter that uses the same store.

use std::fs;
use std::io::{BufRead, BufReader};

use serde_json::{Value, json};
use throttle_runtime::{Duration, Identity, Limiter};
use throttle_tests::stores::Backend;

use crate::support::{Run, feed, listen, run, throttle};

struct Store {
    url: String,
    limiter: Limiter,
    _backend: Backend,
}

impl Store {
    fn sqlite() -> Self {
        Self::on(Backend::sqlite().unwrap())
    }

    fn on(backend: Backend) -> Self {
        Self {
            url: backend.url(),
            limiter: backend.limiter().unwrap(),
            _backend: backend,
        }
    }

    /// Makes an account with 15 of 60 calls left, and gives its digest.
    fn call(&self, scope: &str, identity: impl Identity) -> String {
        let response = http::Response::builder()
            .header("ratelimit-policy", "60;w=3600")
            .header("ratelimit", "limit=60, remaining=15, reset=1800");
        let mut permit = self.limiter.try_acquire(scope, &identity).unwrap();
        permit.observe(&response.body(()).unwrap()).wait();
        let status = self.limiter.status(scope, identity).wait().unwrap();
        status.unwrap().identity.to_string()
    }

    fn run(&self, args: &[&str]) -> Run {
        run(&[args, &["--store", &self.url]].concat())
    }

    fn has(&self, scope: &str, identity: impl Identity) -> bool {
        let status = self.limiter.status(scope, identity).wait();
        status.unwrap().is_some()
    }
}

#[test]
fn status_shows_bars_resets_and_pauses() {
    let store = Store::sqlite();
    store.run(&["status"]).shows("No accounts.");
    let digest = store.call("github", "marker");
    let pause = store
        .limiter
        .pause("slack", "marker", Duration::from_hours(2));
    pause.wait().unwrap();

    (store.run(&["status"]))
        .shows(&format!("github  {digest:.12}\n"))
        .shows("█████░░░░░░░░░░░░░░░  15 of 60 requests left  per 1h (confirmed)  resets in ")
        .shows("paused for ")
        .omits("marker");
    store
        .run(&["status", "slack"])
        .shows("slack")
        .omits("github");

    let mut listing = store.run(&["status", "github", "--json"]).json();
    let reset = listing["accounts"][0]["windows"][0]["reset_in_s"].take();
    assert!((1500.0..1802.0).contains(&reset.as_f64().unwrap()));
    let window = json!({
        "dimension": "requests", "limit": 60, "remaining": 15, "period_s": 3600.0,
        "reset_in_s": null, "confidence": "confirmed",
    });
    let account =
        json!({"scope": "github", "digest": digest, "paused_for_s": null, "windows": [window]});
    assert_eq!(listing, json!({"accounts": [account]}));
}

#[test]
fn a_scope_cannot_act_on_the_terminal() {
    let (store, scope) = (Store::sqlite(), "a\x1b[2J\u{9b}\u{202e}\u{e0041}\r\n'\"");
    store.call(scope, "key");
    store.run(&["status"]).shows(r"a\u{1b}[2J").is_inert();
    let listing = store.run(&["status", "--json"]).is_inert().json();
    assert_eq!(listing["accounts"][0]["scope"], scope);
    store
        .run(&["clear", scope, "--identity", "other"])
        .fails(6, "no account")
        .is_inert();
}

#[test]
fn watch_follows_the_store_until_its_reader_leaves() {
    let store = Store::sqlite();
    let mut command = throttle(&["status", "--watch", "--json", "--interval", "20ms"]);
    let mut child = command.env("THROTTLE_STORE", &store.url).spawn().unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut listings = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    assert_eq!(listings.next().unwrap(), json!({"accounts": []}));

    store.call("github", "key");
    assert!(
        listings
            .take(3000)
            .any(|listing| listing["accounts"][0]["scope"] == "github")
    );
    assert!(child.wait().unwrap().success());
}

#[test]
fn clear_takes_the_identity_from_any_source() {
    let store = Store::sqlite();
    for identity in ["global", "flag", "variable", "piped", "kept"] {
        store.call("api", identity);
    }
    store.call("api", ("key", "model"));
    let digest = store.call("api", "digested").to_uppercase();
    let clear = |args: &[&str], input| {
        let mut command = throttle(&["clear", "api", "--store", &store.url]);
        feed(
            command.args(args).env("THROTTLE_IDENTITY", "variable"),
            input,
        )
        .shows("Cleared 1 account.");
    };

    store.run(&["clear", "api"]).shows("Cleared 1 account.");
    assert!(!store.has("api", "global"));
    clear(&["--identity", "flag"], "");
    clear(&["--identity", "-"], "piped\r\n");
    clear(&["--identity", "key", "--identity", "model"], "");
    clear(&["--digest", &digest[..8]], "");
    clear(&[], "");
    assert!(store.has("api", "kept"));
    assert_eq!(store.limiter.accounts().wait().unwrap().len(), 1);
}

#[test]
fn several_accounts_are_cleared_only_when_asked() {
    let store = Store::sqlite();
    // Of seventeen digests, two start with the same digit.
    let mut digests: Vec<_> = (0..17).map(|key| store.call("api", key)).collect();
    digests.sort();
    let shared = digests.windows(2).find(|pair| pair[0][..1] == pair[1][..1]);
    store.call("other", "global");

    store.run(&["clear"]).fails(2, "<SCOPE>");
    store.run(&["clear", "api"]).fails(2, "17 accounts");
    store
        .run(&["clear", "api", "--identity", "marker"])
        .fails(6, "--all")
        .omits("marker");
    store
        .run(&["clear", "api", "--digest", &shared.unwrap()[0][..1]])
        .fails(2, "more digits");
    store
        .run(&["clear", "api", "--digest", ""])
        .fails(2, "hexadecimal");
    store
        .run(&["clear", "other", "--identity", "-"])
        .fails(2, "identity is empty");
    store
        .run(&["clear", "api", "--all", "--identity", "1"])
        .fails(2, "cannot be used with");

    store
        .run(&["clear", "api", "--all"])
        .shows("Cleared 17 accounts.");
    store.run(&["clear", "--all"]).shows("Cleared 1 account.");
    assert!(store.limiter.accounts().wait().unwrap().is_empty());
}

#[test]
fn a_cap_holds_other_processes_until_it_is_lifted() {
    let store = Store::sqlite();
    store.call("api", "global");
    let set = store.run(&["set-limit", "api", "2/1m"]);
    assert_eq!(set.shows("per 1m (configured)").err, "");
    let goes = || store.limiter.try_acquire("api", "global").is_ok();
    assert_eq!([goes(), goes(), goes()], [true, true, false]);

    store
        .run(&["set-limit", "api", "2 a minute"])
        .fails(2, "60/1m");
    assert!(!goes());
    store
        .run(&["set-limit", "api", ""])
        .shows("Lifted")
        .omits("configured");
    assert!(goes());
}

#[test]
fn with_no_identity_a_scopes_only_account_is_meant_and_several_are_an_error() {
    let store = Store::sqlite();
    store.call("api", "key");
    let set = store.run(&["set-limit", "api", "2/1m"]);
    set.shows("2 of 2").shows("15 of 60");
    store.run(&["clear", "api"]).shows("Cleared 1 account.");
    assert!(!store.has("api", "key"));

    store.call("api", "key");
    store.call("api", "other");
    (store.run(&["set-limit", "api", "2/1m"])).fails(2, "--identity");
    assert!(!store.has("api", "global"));
}

#[test]
fn a_cap_on_an_unknown_account_makes_it_and_warns() {
    let store = Store::sqlite();
    store.run(&["set-limit", "api", ""]).fails(6, "no account");
    let set = store.run(&["set-limit", "api", "5/1m", "--identity", "marker"]);
    assert!(
        set.shows("5 of 5")
            .omits("marker")
            .err
            .contains("no such account")
    );
    assert!(store.has("api", "marker"));
}

#[test]
fn a_mistyped_path_creates_and_changes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let files = [
        ("empty.db", ""),
        ("notes.txt", "These notes are no database."),
    ];
    for (name, text) in files {
        fs::write(folder.path().join(name), text).unwrap();
    }
    for name in ["typo.db", "typo/limits.db", "empty.db", "notes.txt"] {
        let url = format!("sqlite:{}", folder.path().join(name).display());
        for args in [
            &["status", "--watch"][..],
            &["clear", "--all"],
            &["set-limit", "a", "1/1m"],
        ] {
            run(&[args, &["--store", &url]].concat()).fails(5, name);
        }
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), files.len());
    for (name, text) in files {
        assert_eq!(fs::read_to_string(folder.path().join(name)).unwrap(), text);
    }
}

#[test]
fn an_unusable_store_exits_with_5() {
    run(&["status", "--store", "limits.db"]).fails(5, "sqlite:PATH");
    let (listener, url) = listen();
    std::thread::spawn(move || listener.incoming().take(100).for_each(drop));
    let url = url.replace("http://", "redis://:marker@");
    for args in [
        &["status"][..],
        &["clear", "api"],
        &["set-limit", "api", "1/1m"],
    ] {
        run(&[args, &["--store", &url]].concat())
            .fails(5, "error")
            .omits("marker");
    }
}

#[test]
#[ignore = "needs redis-server"]
fn a_redis_store_is_listed_capped_and_cleared() {
    let store = Store::on(Backend::redis().unwrap());
    store.call("api", "global");
    store.run(&["status"]).shows("15 of 60");
    store.run(&["set-limit", "api", "2/1m"]).shows("2 of 2");
    store.run(&["clear", "api"]).shows("Cleared 1 account.");
    assert!(!store.has("api", "global"));
}
