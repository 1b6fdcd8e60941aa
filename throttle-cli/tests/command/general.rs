//! What all subcommands share.

use std::io;

use crate::support::{feed, run, throttle};

#[test]
fn help_lists_the_exit_codes() {
    for command in [&[][..], &["probe"], &["status"], &["clear"], &["set-limit"]] {
        run(&[command, &["--help"]].concat()).shows("5  the store is missing");
    }
}

#[test]
fn wrong_usage_exits_with_2() {
    run(&[]).fails(2, "Usage:");
    run(&["prob"]).fails(2, "'probe'");
    run(&["probe"]).fails(2, "<URL>");
    run(&["probe", "ftp://127.0.0.1/"]).fails(2, "https://");
    run(&["probe", "--saved", "-", "-d", "a"]).fails(2, "cannot be used with");
    run(&["probe", "--saved", "-", "--window", "0"]).fails(2, "from 1ms");
    for now in ["1767225600000", "1e9", "NaN", "1.-5", "1.é"] {
        run(&["probe", "--saved", "-", "--now", now]).fails(2, "seconds since 1970");
    }
}

#[test]
fn each_shell_gets_completions() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        run(&["completions", shell])
            .shows("set-limit")
            .shows("saved");
    }
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    for args in [
        &["completions", "zsh"][..],
        &["probe", "--saved", "-"],
        &["--help"],
    ] {
        let (_, writer) = io::pipe().unwrap();
        let run = feed(throttle(args).stdout(writer), "HTTP/2 200\n");
        assert_eq!((run.code, &*run.err), (0, ""));
    }
}

#[test]
fn colour_is_off_in_a_pipe_and_under_no_color() {
    let coloured = |variables: &[&str]| {
        let mut command = throttle(&["probe", "--saved", "-"]);
        command.envs(variables.iter().map(|name| (name, "1")));
        feed(&mut command, "HTTP/2 429\n").out.contains('\x1b')
    };
    assert!(!coloured(&[]));
    assert!(coloured(&["CLICOLOR_FORCE"]));
    assert!(!coloured(&["CLICOLOR_FORCE", "NO_COLOR"]));
}
