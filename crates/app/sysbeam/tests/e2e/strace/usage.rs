//! Command lines that are wrong, or ask for what sysbeam cannot do.

use super::Tracer;

#[test]
fn mistakes_end_with_status_1_and_run_nothing() {
    for (options, hint) in [
        ("-j", "no option -j"),
        ("--folow-forks", "did you mean --follow-forks"),
        ("--s", "ambiguous"),
        ("-e opnat", "did you mean 'openat'"),
        ("-e signal=NOPE", "no signal 'NOPE'"),
        ("-e status=fine", "successful, failed"),
        ("-e read=x", "descriptor's number"),
        ("-s -1", "whole number"),
        ("-X plain", "raw, abbrev, verbose"),
        ("-I 5", "anywhere"),
        ("-b fork", "execve"),
        ("-u no_such_user", "no user"),
        ("-cC", "cannot be used with"),
        ("-w", "add -c"),
        ("-U calls", "add -c"),
        ("-c -U calls,count", "twice"),
        ("-c -O soon", "s, ms, us"),
        ("-cff -o t", "use -f"),
        ("-ff -o |cat", "must name a file"),
        ("-o no/folder", "choose another file"),
        ("-t --timestamps", "cannot be used with"),
        ("--syscall-limit=0", "0"),
        ("--kill-on-exit -p 2147483647", "cannot be used with"),
        ("./no_such_program", "no_such_program"),
    ] {
        for tracer in Tracer::both() {
            let ran = tracer.run(&format!("{options} ./subject files")).with_status(1);
            assert!(!tracer.is_sysbeam || ran.stderr.contains(hint), "{options}: {}", ran.stderr);
            assert_eq!(tracer.read("data"), "", "{options}");
        }
    }
    for options in ["-f", "-o", "-p 2147483647", "-D -p 2147483647"] {
        Tracer::both().iter().for_each(|tracer| drop(tracer.run(options).with_status(1)));
    }
}

#[test]
fn what_cannot_be_done_is_refused_with_the_reason() {
    for options in
        ["-d", "-F", "-e kvm=vcpu", "--secontext", "--tips=full", "--json -T", "--json -c"]
    {
        let stderr =
            Tracer::sysbeam().run(&format!("{options} ./subject files")).with_status(1).stderr;
        assert!(stderr.contains("cannot do -") || stderr.contains("only changes text"), "{stderr}");
    }
}

#[test]
fn options_without_effect_are_pointed_out() {
    for options in ["-A", "-cT", "-S calls", "--output-separately"] {
        for tracer in Tracer::both() {
            let ran = tracer.run(&format!("{options} -e none ./subject files")).with_status(0);
            assert!(ran.stderr.contains("has no effect with"), "{options}: {}", ran.stderr);
        }
    }
}

#[test]
fn help_and_version_go_to_standard_output() {
    for tracer in Tracer::both() {
        assert!(tracer.run("-h").with_status(0).stdout.contains("--syscall-limit"));
        for option in ["-V", "--version"] {
            assert!(tracer.run(option).with_status(0).stdout.starts_with("strace -- version 7.2"));
        }
    }
}
