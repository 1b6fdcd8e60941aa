//! What is particular to Redis: its keys, passwords, TLS and Cluster.

use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use redis::cmd;
use throttle_mock::{Algorithm, Policy, Server, Window};
use throttle_runtime::{Limiter, OnMaxBlock, OnOutage, Reason};
use throttle_tests::stores::{RedisServer, refusal, success, wait_for};

use crate::support::{HOUR, KEY, Log, SCOPE, assert_held, await_rejoining, call, remaining};

fn at(url: impl AsRef<str>) -> Result<Limiter> {
    let builder = Limiter::builder().store_timeout(Duration::from_secs(20));
    Ok(builder.store(url).build()?)
}

fn keys(server: &RedisServer) -> Result<Vec<String>> {
    server.query(cmd("KEYS").arg("*"))
}

#[test]
#[ignore = "needs redis-server"]
fn every_key_expires_and_none_shows_an_identity() -> Result<()> {
    let server = RedisServer::start(&[])?;
    let limiter = at(server.url())?;
    call(&limiter, &success(10, 0, HOUR))?;
    limiter.set_limit("capped", KEY, "1/1s").wait()?;
    limiter.clear("capped", KEY).wait()?;
    assert_eq!(limiter.status("unused", KEY).wait()?, None);
    let keys = keys(&server)?;
    assert_eq!(keys.len(), 2);
    for key in keys {
        assert!(server.query::<i64>(cmd("TTL").arg(&key))? > 3_500);
        let value: Vec<u8> = server.query(cmd("GET").arg(&key))?;
        assert!(!format!("{key}{}", String::from_utf8_lossy(&value)).contains(KEY));
    }
    Ok(())
}

#[test]
#[ignore = "needs redis-server"]
fn lost_keys_scripts_and_connections_are_no_outage() -> Result<()> {
    let (server, log) = (RedisServer::start(&[])?, Log::capture());
    let limiter = at(server.url())?;
    call(&limiter, &success(10, 9, HOUR))?;
    server.query::<()>(&cmd("FLUSHALL"))?;
    server.query::<()>(cmd("SCRIPT").arg("FLUSH"))?;
    server.query::<()>(cmd("CLIENT").arg(("KILL", "TYPE", "normal")))?;
    call(&limiter, &success(10, 8, HOUR))?;
    assert_eq!(remaining(&at(server.url())?)?, Some(8));
    assert_eq!(log.count("WARN"), 0);
    Ok(())
}

#[test]
#[ignore = "needs redis-server"]
fn a_corrupt_value_is_rebuilt_and_other_keys_are_ignored() -> Result<()> {
    let (server, log) = (RedisServer::start(&[])?, Log::capture());
    let limiter = at(server.url())?;
    call(&limiter, &success(10, 4, HOUR))?;
    let key = keys(&server)?.remove(0);
    server.query::<()>(cmd("SET").arg(("throttle:somebody-else", "theirs")))?;
    for damage in ["SET", "LPUSH"] {
        server.query::<()>(cmd("DEL").arg(&key))?;
        server.query::<()>(cmd(damage).arg((&key, "garbage")))?;
        assert_eq!(remaining(&limiter)?, Some(4));
        assert_eq!(limiter.accounts().wait()?.len(), 1);
    }
    assert_eq!((log.count("rebuilt"), log.count("WARN")), (2, 2));
    Ok(())
}

#[test]
#[ignore = "needs redis-server"]
fn a_server_that_is_down_at_start_up_is_joined_later() -> Result<()> {
    let (mut server, log) = (RedisServer::start(&[])?, Log::capture());
    server.stop();
    let limiter = at(server.url())?;
    call(&limiter, &refusal(600))?;
    server.restart()?;
    await_rejoining(&limiter)?;
    assert_held(&at(server.url())?, Reason::Paused, 600);
    assert_eq!(log.count("WARN"), 1);
    Ok(())
}

#[test]
#[ignore = "needs redis-server"]
fn a_server_that_takes_no_writes_is_one_outage() -> Result<()> {
    let (server, log) = (RedisServer::start(&["--maxmemory", "1"])?, Log::capture());
    let builder = Limiter::builder().on_outage(OnOutage::FailClosed);
    let builder = builder.on_max_block(OnMaxBlock::Fail).store(server.url());
    let limiter = builder.max_block(Duration::from_secs(1)).build()?;
    let error = limiter.call(SCOPE, KEY).acquire_blocking().unwrap_err();
    assert_eq!(error.reason(), Reason::StoreUnavailable);
    assert_eq!((log.count("WARN"), log.count("maxmemory")), (1, 1));
    Ok(())
}

#[test]
#[ignore = "needs redis-server"]
fn a_password_is_used_and_never_shown() -> Result<()> {
    let (server, log) = (
        RedisServer::start(&["--requirepass", "hunter2/@#"])?,
        Log::capture(),
    );
    let url = |login: &str, database| format!("redis://{login}@{}/{database}", server.address());
    call(&at(url(":hunter2%2F@%23", 3))?, &success(10, 9, HOUR))?;
    let right = "default:hunter2%2F%40%23";
    assert_eq!(remaining(&at(url(right, 3))?)?, Some(9));
    assert_eq!(remaining(&at(url(right, 4))?)?, None);

    let wrong = at(url(":hunter2-wrong", 3))?;
    call(&wrong, &success(10, 9, HOUR))?;
    let error = remaining(&wrong).unwrap_err();
    let shown = format!("{error:?} {wrong:?}");
    assert!(shown.contains("password"), "{shown}");
    assert!(!shown.contains("hunter2"));
    assert_eq!((log.count("WARN"), log.count("hunter2")), (1, 0));
    Ok(())
}

#[test]
#[ignore = "needs redis-server and openssl"]
fn tls_is_verified_against_the_systems_roots() -> Result<()> {
    let directory = tempfile::tempdir()?;
    let [key, certificate] = ["key", "cert"].map(|n| format!("{}/{n}", directory.path().display()));
    let made = Command::new("openssl")
        .args("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes".split(' '))
        .args("-subj /CN=test -addext subjectAltName=IP:127.0.0.1".split(' '))
        .args(["-addext", "basicConstraints=CA:FALSE"])
        .args(["-keyout", &key, "-out", &certificate])
        .output()?;
    ensure!(made.status.success(), "{made:?}");
    let options = "--port 0 --tls-port {port} --tls-auth-clients no --requirepass pw";
    let files = ["--tls-key-file", &key, "--tls-cert-file", &certificate];
    let server = RedisServer::start(&options.split(' ').chain(files).collect::<Vec<_>>())?;
    let url = format!("rediss://:pw@{}", server.address());

    let error = remaining(&at(&url)?).unwrap_err().to_string();
    assert!(error.contains("certificate"), "{error}");

    // The roots are read from the environment, so it takes other processes to trust this one.
    let window = Window::new(Algorithm::FirstCall, 20, Duration::from_hours(1));
    let api = Server::start(Policy::new([window]))?;
    for _ in 0..2 {
        let output = Command::new(env!("CARGO_BIN_EXE_store-caller"))
            .args([&url, &api.url(), "1500"])
            .env("SSL_CERT_FILE", &certificate)
            .output()?;
        ensure!(output.status.success(), "{output:?}");
        assert!(!String::from_utf8(output.stdout)?.contains("store"));
    }
    assert_eq!(api.log().len(), 20);
    Ok(())
}

#[test]
#[ignore = "needs redis-server"]
fn a_plain_url_finds_a_whole_cluster_and_outlives_one_node() -> Result<()> {
    let mut nodes = RedisServer::cluster()?;
    let limiter = at(nodes[0].url())?;
    for key in 0..60 {
        limiter.set_limit(SCOPE, key, "100/1h").wait()?;
    }
    assert_eq!(at(nodes[1].url())?.accounts().wait()?.len(), 60);
    let lost = keys(&nodes[2])?.len();
    assert!((1..60).contains(&lost));

    nodes[2].stop();
    for key in 0..60 {
        let mut permit = limiter.try_acquire(SCOPE, key)?;
        permit.observe(&refusal(600)).wait();
    }
    let shared = || {
        (0..60)
            .filter(|key| limiter.status(SCOPE, key).wait().is_ok())
            .count()
    };
    wait_for("the other nodes' accounts", || Ok(shared() == 60 - lost))?;

    nodes[2].restart()?;
    wait_for("every account", || Ok(shared() == 60))?;
    let accounts = at(nodes[1].url())?.accounts().wait()?;
    let paused = accounts.iter().filter(|status| status.paused_for.is_some());
    assert_eq!(paused.count(), 60);
    Ok(())
}
