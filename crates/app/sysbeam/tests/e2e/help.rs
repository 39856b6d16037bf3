//! `--help`, the man pages and the completions.

use std::path::Path;

use tempfile::TempDir;

use crate::support::{Run, assert_lines, command, has_line, sysbeam};

const SUBCOMMANDS: [&str; 10] = [
    "trace",
    "trace record",
    "strace",
    "top",
    "explain",
    "record",
    "script",
    "report",
    "list",
    "doctor",
];

fn help(subcommand: &str) -> String {
    sysbeam(&[]).args(subcommand.split_whitespace()).arg("--help").succeed().stdout
}

/// The long options that a help text describes.
fn options(help: &str) -> Vec<&str> {
    let option = regex_lite::Regex::new(r"(?m)^  (?:-\w,|   ) (--[\w-]+)").unwrap();
    option.captures_iter(help).map(|found| found.get(1).unwrap().as_str()).collect()
}

fn written() -> TempDir {
    let share = tempfile::tempdir().unwrap();
    sysbeam(&["--write-help"]).arg(share.path()).succeed();
    share
}

#[test]
fn every_help_begins_with_examples_and_groups_its_options() {
    let overview = help("");
    for subcommand in SUBCOMMANDS.into_iter().chain([""]) {
        let text = help(subcommand);
        let paragraphs: Vec<_> = text.split("\n\n").collect();
        assert!(paragraphs[1].starts_with(&format!("Examples:\n  sysbeam {subcommand}")), "{text}");
        assert!(text.lines().all(|line| line.len() <= 100), "{text}");
        assert!(overview.contains(&format!("  sysbeam {subcommand}")), "{subcommand}");
        let ungrouped = paragraphs.iter().filter(|it| it.starts_with("Options:"));
        assert!(ungrouped.flat_map(|it| options(it)).count() <= 2, "{text}");
        let asked = sysbeam(&["help"]).args(subcommand.split_whitespace()).succeed();
        assert_eq!(asked.stdout, text);
    }
    assert_lines(&help("trace"), &["^Target:", "--pid", "^Events:", "--event"]);
    assert_lines(&help("trace record"), &["^Events:", "--event", "^Recording:", "--no-payloads"]);
    assert_lines(&help("report"), &["^Input:", "--input", "^Profile:", "--sort"]);
}

#[test]
fn the_options_in_the_examples_exist() {
    for subcommand in SUBCOMMANDS {
        let text = help(subcommand);
        for example in text.split("\n\n").nth(1).unwrap().lines().skip(1) {
            let words = example.trim().split("  ").next().unwrap().split(' ');
            for option in words.filter(|word| word.starts_with('-')) {
                let name = if option.starts_with("--") { option } else { &option[..2] };
                assert!(has_line(&text, &format!(r"^ +(-\w, )?{name}\b")), "{example}");
            }
        }
    }
}

#[test]
fn the_man_pages_have_every_option_and_no_flaw() {
    let share = written();
    for subcommand in SUBCOMMANDS.into_iter().chain([""]) {
        let name = format!("sysbeam {subcommand}").trim().replace(' ', "-");
        let mut man = command("man", &["--warnings", "--no-hyphenation", "-l"]);
        let page = man.arg(share.path().join(format!("man/man1/{name}.1"))).succeed();
        assert_eq!(page.stderr, "");
        assert_lines(&page.stdout, &["^NAME", &format!("{name} +- "), "^SYNOPSIS", "^EXAMPLES"]);
        for option in options(&help(subcommand)) {
            assert!(page.stdout.contains(option), "{name} lacks {option}");
        }
    }
}

/// What a shell offers at the end of `line`.
fn completed(shell: &str, share: &Path, line: &str) -> String {
    let bash = r#". bash-completion/completions/sysbeam
        read -ra COMP_WORDS <<<"$1"; COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _sysbeam sysbeam "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}""#;
    let fish = "source fish/vendor_completions.d/sysbeam.fish; complete -C $argv[1]";
    // zsh completes only in a terminal. The line is then run, with a sysbeam that shows it.
    let zsh = r#"zmodload zsh/zpty; zpty inner zsh -f
        zpty -w inner 'fpath=(zsh/site-functions(:a) $fpath); autoload compinit; compinit -uD'
        zpty -w inner 'sysbeam() { echo "GOT:$*"; exit }; echo ${:-is}-ready'
        zpty -r inner seen '*is-ready*'; zpty -w inner "$1"$'\t'
        zpty -r inner seen $'*GOT:*\n'; echo ${seen##*GOT:}"#;
    let arguments: &[&str] = match shell {
        "bash" => &["-c", bash, "bash", line],
        "fish" => &["--no-config", "-c", fish, line],
        _ => &["-fc", zsh, "zsh", line],
    };
    command(shell, arguments).current_dir(share).env("HOME", share).succeed().stdout
}

#[test]
fn three_shells_complete_each_commands_own_options() {
    let share = written();
    let cases = [
        ("sysbeam doc", "doctor"),
        ("sysbeam --fail-o", "--fail-on-loss"),
        ("sysbeam trace --errno", "--errno-summary"),
        ("sysbeam trace --format perf", "perfetto"),
        ("sysbeam trace record --no-pay", "--no-payloads"),
        ("sysbeam strace -f --decode-f", "--decode-fds"),
        ("sysbeam report --bpf-d", "--bpf-dump"),
    ];
    for shell in ["bash", "zsh", "fish"] {
        for (line, expected) in cases {
            let offered = completed(shell, share.path(), line);
            assert!(offered.contains(expected), "{shell}: {line}: {offered}");
        }
        let refused = completed(shell, share.path(), "sysbeam strace --secon");
        assert!(!refused.contains("--secontext"), "{shell}: {refused}");
    }
}

#[test]
fn a_folder_that_cannot_take_the_pages_is_named() {
    let ran = sysbeam(&["--write-help", "/dev/null"]).run().with_status(1);
    assert!(ran.stderr.contains("cannot write /dev/null/man/man1/"), "{ran:?}");
    sysbeam(&["--write-help"]).run().with_status(2);
}
