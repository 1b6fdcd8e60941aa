//! Four real processes of 16 tasks on one key, started together on an empty store.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use redis::cmd;
use throttle_mock::{Algorithm, Policy, REQUESTS, Reset, Server, Tally, Verdict, Window};
use throttle_tests::stores::{Backend, Fleet, RedisServer, wait_for};

use crate::support::SCOPE;

const CALLER: &str = env!("CARGO_BIN_EXE_store-caller");
const LIMIT: u32 = 60;
const PERIOD: Duration = Duration::from_secs(2);
const WINDOWS: u32 = 5;
/// The run ends late in its last window, so that each is offered in full.
const LENGTH: Duration = Duration::from_millis(9_875);

/// Time for a call to be in flight when something breaks.
const LATENCY: Duration = Duration::from_millis(30);

struct Run {
    backend: Backend,
    api: Server,
    fleet: Fleet,
    start: Duration,
}

struct Outcome {
    refused: u64,
    percent_used: f64,
    last_window: Tally,
    /// How many times a process fell back.
    warnings: usize,
}

impl Run {
    fn start(backend: Backend, algorithm: Algorithm) -> Result<Self> {
        let window = Window::new(algorithm, LIMIT.into(), PERIOD);
        let api = Server::with_delay(Policy::new([window]).reset(Reset::ExactDelay), LATENCY)?;
        let length = LENGTH.as_millis();
        let arguments = [&*backend.url(), &api.url(), &length.to_string()];
        let mut fleet = Fleet::spawn(CALLER, &arguments, 4)?;
        let start = api.now();
        fleet.start();
        Ok(Self {
            backend,
            api,
            fleet,
            start,
        })
    }

    fn sleep_until(&self, seconds: f64) {
        let time = self.start + Duration::from_secs_f64(seconds);
        thread::sleep(time.saturating_sub(self.api.now()));
    }

    fn redis(&mut self) -> &mut RedisServer {
        match &mut self.backend {
            Backend::Redis(nodes) => &mut nodes[0],
            _ => unreachable!("the run is on Redis"),
        }
    }

    fn finish(self, name: &str) -> Result<Outcome> {
        let logs = self.fleet.finish()?.concat();
        let calls = self.api.log();
        let total = Tally::of(&calls, REQUESTS);
        let last = self.start + PERIOD * (WINDOWS - 1);
        let span = calls[0].at..self.start + LENGTH;
        let offered = (self.api).inspect(|api| api.policy().offered("/", REQUESTS, span));
        let outcome = Outcome {
            refused: total.refused,
            percent_used: total.percent_used(offered),
            last_window: Tally::of(calls.iter().filter(|call| call.at >= last), REQUESTS),
            warnings: logs.matches("until the store can be used").count(),
        };
        let mut shares = BTreeMap::<_, u32>::new();
        for call in calls
            .iter()
            .filter(|call| call.verdict == Verdict::Accepted)
        {
            *shares.entry(&call.call.route).or_default() += 1;
        }
        println!(
            "{name}: {} refused, {:.1}% used, {} fell back, calls by process {:?}",
            outcome.refused,
            outcome.percent_used,
            outcome.warnings,
            shares.values()
        );
        assert!(!logs.contains("corrupt"), "{logs}");
        let accounts = self.backend.limiter()?.accounts().wait()?;
        assert_eq!(accounts[0].scope, SCOPE);
        assert_eq!(accounts[0].windows[0].limit, Some(LIMIT.into()));
        Ok(outcome)
    }
}

impl Outcome {
    fn assert_perfect(&self) {
        assert_eq!((self.refused, self.warnings), (0, 0));
        assert!(self.percent_used >= 95.0);
    }

    /// Four processes that did not share would draw dozens of refusals in each window.
    fn assert_recovered(&self, warnings: usize) {
        assert_eq!(self.warnings, warnings);
        assert!(self.refused <= u64::from(LIMIT) / 4);
        assert_eq!(self.last_window.refused, 0);
        assert!(self.last_window.accepted >= u64::from(LIMIT) / 2);
    }
}

fn undisturbed(name: &str, backend: Backend, algorithm: Algorithm) -> Result<()> {
    Run::start(backend, algorithm)?
        .finish(name)?
        .assert_perfect();
    Ok(())
}

/// The victim is the scout of the first window, whose reply every other caller awaits.
fn scout_killed(name: &str, backend: Backend) -> Result<()> {
    let mut run = Run::start(backend, Algorithm::FirstCall)?;
    let scout = loop {
        match run.api.log().first() {
            Some(scout) => break scout.call.route[1..].parse()?,
            None => thread::sleep(Duration::from_millis(1)),
        }
    };
    run.fleet.kill(scout);
    let outcome = run.finish(name)?;
    assert_eq!(outcome.refused, 0);
    outcome.assert_recovered(0);
    Ok(())
}

#[test]
fn processes_that_open_a_new_file_together_keep_one_quota() -> Result<()> {
    let backend = Backend::sqlite()?;
    let window = Window::new(Algorithm::FirstCall, 60, Duration::from_mins(1));
    let api = Server::start(Policy::new([window]))?;
    let mut fleet = Fleet::spawn(CALLER, &[&backend.url(), &api.url(), "2000"], 4)?;
    fleet.start();
    wait_for("the quota to be used", || Ok(api.log().len() >= 60))?;
    let logs = fleet.finish()?.concat();
    assert!(!logs.contains("store"), "{logs}");
    assert_eq!(api.log().len(), 60);
    Ok(())
}

#[test]
#[ignore = "takes ten seconds"]
fn sqlite_shares_a_fixed_window() -> Result<()> {
    undisturbed("SQLite", Backend::sqlite()?, Algorithm::FirstCall)
}

#[test]
#[ignore = "takes ten seconds"]
fn sqlite_shares_a_token_bucket() -> Result<()> {
    undisturbed("SQLite, bucket", Backend::sqlite()?, Algorithm::TokenBucket)
}

#[test]
#[ignore = "needs redis-server"]
fn redis_shares_a_fixed_window() -> Result<()> {
    undisturbed("Redis", Backend::redis()?, Algorithm::FirstCall)
}

#[test]
#[ignore = "needs redis-server"]
fn redis_shares_a_sliding_log() -> Result<()> {
    undisturbed(
        "Redis, sliding log",
        Backend::redis()?,
        Algorithm::SlidingLog,
    )
}

#[test]
#[ignore = "needs redis-server"]
fn a_cluster_shares_a_fixed_window() -> Result<()> {
    undisturbed("Cluster", Backend::cluster()?, Algorithm::FirstCall)
}

#[test]
#[ignore = "takes ten seconds"]
fn sqlite_outlives_a_process_killed_mid_call() -> Result<()> {
    scout_killed("SQLite, scout killed", Backend::sqlite()?)
}

#[test]
#[ignore = "needs redis-server"]
fn redis_outlives_a_process_killed_mid_call() -> Result<()> {
    scout_killed("Redis, scout killed", Backend::redis()?)
}

#[test]
#[ignore = "takes ten seconds"]
fn sharing_resumes_after_the_file_was_locked() -> Result<()> {
    let run = Run::start(Backend::sqlite()?, Algorithm::FirstCall)?;
    let file = rusqlite::Connection::open(&run.backend.url()["sqlite:".len()..])?;
    run.sleep_until(1.0);
    file.execute_batch("BEGIN EXCLUSIVE")?;
    run.sleep_until(5.0);
    file.execute_batch("COMMIT")?;
    run.finish("SQLite, locked")?.assert_recovered(4);
    let check: String = file.query_row("PRAGMA integrity_check", (), |row| row.get(0))?;
    assert_eq!(check, "ok");
    Ok(())
}

#[test]
#[ignore = "needs redis-server"]
fn sharing_resumes_after_redis_was_restarted() -> Result<()> {
    let mut run = Run::start(Backend::redis()?, Algorithm::FirstCall)?;
    run.sleep_until(1.0);
    run.redis().stop();
    run.sleep_until(5.0);
    run.redis().restart()?;
    run.finish("Redis, restarted")?.assert_recovered(4);
    Ok(())
}

#[test]
#[ignore = "needs redis-server"]
fn sharing_resumes_after_redis_was_frozen() -> Result<()> {
    let mut run = Run::start(Backend::redis()?, Algorithm::FirstCall)?;
    run.sleep_until(1.0);
    run.redis().freeze(true)?;
    run.sleep_until(5.0);
    run.redis().freeze(false)?;
    run.finish("Redis, frozen")?.assert_recovered(4);
    Ok(())
}

#[test]
#[ignore = "needs redis-server"]
fn sharing_goes_on_when_redis_is_emptied() -> Result<()> {
    let mut run = Run::start(Backend::redis()?, Algorithm::FirstCall)?;
    // While calls are in flight, and while all wait.
    for time in [2.1, 5.0] {
        run.sleep_until(time);
        run.redis().query::<()>(&cmd("FLUSHALL"))?;
        run.redis().query::<()>(cmd("SCRIPT").arg("FLUSH"))?;
    }
    run.finish("Redis, emptied")?.assert_recovered(0);
    Ok(())
}
