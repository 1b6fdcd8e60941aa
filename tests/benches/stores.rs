//! Calls a second through each store, with 64 tasks on one identity and quota to spare, beside
//! baselines that make one store operation to acquire and one to settle each call.
//!
//! The baselines only add one to a counter, so they are faster than any limiter of their kind.
//! It needs redis-server.

use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Result, bail};
use futures_util::future::try_join_all;
use redis::{Script, cmd};
use rusqlite::{Connection, ErrorCode};
use throttle_runtime::{Limiter, OnOutage};
use throttle_tests::stores::{Backend, Fleet, await_start, success};

const TASKS: usize = 64;
const LENGTH: Duration = Duration::from_secs(1);
const ROUNDS: usize = 3;
const COUNT: &str = "redis.call('INCR', KEYS[1]); return redis.call('PEXPIRE', KEYS[1], 60000)";

fn main() -> Result<()> {
    if let [role, url, tasks] = &env::args().skip(1).collect::<Vec<_>>()[..] {
        await_start()?;
        println!("{}", work(role, url, tasks.parse()?)?);
        return Ok(());
    }
    println!(
        "{:8}{:>6}{:>11}  {:20}{:>10}{:>7}",
        "", "tasks", "processes", "", "calls/s", "ratio"
    );
    compare("SQLite", Backend::sqlite, &["transactions"])?;
    compare("Redis", Backend::redis, &["connections", "pipeline"])
}

fn compare(name: &str, backend: fn() -> Result<Backend>, baselines: &[&str]) -> Result<()> {
    for (tasks, processes) in [(TASKS, 1), (TASKS, 4), (1, 1)] {
        let roles = ["throttle"].iter().chain(baselines).collect::<Vec<_>>();
        // The roles take turns, so that a busy spell on the machine falls on all of them.
        let mut rates = vec![Vec::new(); roles.len()];
        for _ in 0..ROUNDS {
            for (role, rates) in roles.iter().zip(&mut rates) {
                rates.push(run(role, &backend()?, tasks, processes)?);
            }
        }
        let medians = rates
            .into_iter()
            .map(|mut rates| {
                rates.sort_by(f64::total_cmp);
                rates[ROUNDS / 2]
            })
            .collect::<Vec<_>>();
        for (role, rate) in roles.iter().zip(&medians) {
            let ratio = medians[0] / rate;
            print!("{name:8}{tasks:6}{processes:11}  {role:20}{rate:10.0}{ratio:7.1}");
            match tasks {
                1 => println!("  {:.0} µs a call", 1e6 / rate),
                _ => println!(),
            }
        }
    }
    Ok(())
}

fn run(role: &str, backend: &Backend, tasks: usize, processes: usize) -> Result<f64> {
    let url = backend.url();
    if role == "transactions" {
        Connection::open(&url["sqlite:".len()..])?.execute_batch(
            "PRAGMA journal_mode = WAL; CREATE TABLE counter (n); INSERT INTO counter VALUES (0)",
        )?;
    }
    let arguments = [role, &url, &(tasks / processes).to_string()];
    let mut fleet = Fleet::spawn(env::current_exe()?, &arguments, processes)?;
    fleet.start();
    let counts = fleet.finish()?;
    let calls = counts.iter().map(|count| count.trim().parse::<f64>());
    Ok(calls.sum::<Result<f64, _>>()? / LENGTH.as_secs_f64())
}

/// The calls that one process makes.
fn work(role: &str, url: &str, tasks: usize) -> Result<usize> {
    let end = Instant::now() + LENGTH;
    match role {
        "throttle" => throttled(url, tasks, end),
        // Writers take turns anyway, so one connection with no handing over is the fastest.
        "transactions" => {
            let connection = Connection::open(&url["sqlite:".len()..])?;
            connection.execute_batch("PRAGMA synchronous = NORMAL")?;
            let mut count = connection.prepare("UPDATE counter SET n = n + 1")?;
            let operations = repeat(end, || match count.execute(()) {
                Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => Ok(0),
                result => Ok(result?),
            });
            Ok(operations? / 2)
        }
        "connections" => thread::scope(|threads| {
            let task = || threads.spawn(|| scripts(url, 1, end));
            let tasks = std::iter::repeat_with(task).take(tasks).collect::<Vec<_>>();
            let counts = tasks.into_iter().map(|task| task.join().expect("no panic"));
            counts.sum()
        }),
        // The best that a multiplexed client could do: every task's operation in one round trip.
        "pipeline" => scripts(url, tasks, end),
        _ => bail!("unknown role {role}"),
    }
}

#[tokio::main(flavor = "current_thread")]
async fn throttled(url: &str, tasks: usize, end: Instant) -> Result<usize> {
    // A call that skipped the store would not count.
    let builder = Limiter::builder().on_outage(OnOutage::FailClosed);
    let limiter = builder.store(url).build()?;
    let task = |limiter: Limiter| async move {
        let response = success(1_000_000_000, 999_999_999, 3_600);
        let mut calls = 0;
        while Instant::now() < end {
            let mut permit = limiter.acquire("bench", "key").await?;
            permit.observe(&response).await;
            calls += 1;
        }
        anyhow::Ok(calls)
    };
    let tasks = std::iter::repeat_n(limiter, tasks).map(|limiter| tokio::spawn(task(limiter)));
    try_join_all(tasks).await?.into_iter().sum()
}

fn scripts(url: &str, at_once: usize, end: Instant) -> Result<usize> {
    let mut connection = redis::Client::open(url)?.get_connection()?;
    let hash = Script::new(COUNT).load(&mut connection)?;
    let mut pipeline = redis::pipe();
    for _ in 0..at_once {
        pipeline.add_command(cmd("EVALSHA").arg((&hash, 1, "counter")).clone());
    }
    Ok(repeat(end, || {
        Ok(pipeline.exec(&mut connection).map(|()| at_once)?)
    })? / 2)
}

fn repeat(end: Instant, mut operate: impl FnMut() -> Result<usize>) -> Result<usize> {
    let mut operations = 0;
    while Instant::now() < end {
        operations += operate()?;
    }
    Ok(operations)
}
