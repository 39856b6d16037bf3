//! Runs the commands of docs/recipes.md as they stand there.

use std::os::unix::fs::symlink;

use crate::support::*;

/// The page's headings, what `./app` suffers from, and the lines that each command must show.
const RECIPES: [(&str, &str, &[&[&str]]); 6] = [
    (
        "What is wrong?",
        "crash",
        &[
            &["^1. crashed: app/\\d+ crashed with SIGSEGV in main", "at main "],
            &[r"^1. blocked: troubled/\d+ has waited .* for data from a pipe", "at main "],
            &[
                "^1. differs: the runs first part .* open /var/lib/troubled/state .ENOENT.",
                "app was killed by SIGSEGV",
            ],
        ],
    ),
    (
        "Which config files does it read?",
        "",
        &[
            &[r#""/etc/troubled.conf".* = -1 ENOENT"#, r#""/etc/passwd".* = 3"#],
            &[r#""/etc/troubled.conf".* = -1 ENOENT"#],
        ],
    ),
    ("Why does it hang?", "hang", &[&[r"read\(fd: \d+<pipe:", r"why: .*waiting in \w*pipe_read"]]),
    (
        "Why is it slow?",
        "",
        &[
            &[r"^\s+poll\s+1\s"],
            &[r"\( *\d{3,}\.\d+ ms\).* poll\(", "why: slept .* woken by a timer"],
        ],
    ),
    ("What does it connect to?", "", &[&[r"connect\(.*127\.0\.0\.1.* = 0"]]),
    (
        "What happened before it crashed?",
        "crash",
        &[
            &["killed by SIGSEGV", "read.*/etc/passwd", "/var/lib/troubled/state.*ENOENT"],
            &["/var/lib/troubled/state.*ENOENT", "killed by SIGSEGV"],
        ],
    ),
];

#[test]
fn every_recipe_gives_its_answer() {
    let page = std::fs::read_to_string(repository("docs/recipes.md")).unwrap();
    let sections: Vec<_> = page.split("\n## ").skip(1).collect();
    assert_eq!(sections.len(), RECIPES.len());
    let (folder, app) = (tempfile::tempdir().unwrap(), program("troubled"));
    symlink(&app, folder.path().join("app")).unwrap();
    symlink(SYSBEAM, folder.path().join("sysbeam")).unwrap();
    let path = format!("{}:{}", folder.path().display(), std::env::var("PATH").unwrap());

    sysbeam(&["trace", "record", "--no-bpf-event", "-o", "good.data", "./app"])
        .current_dir(&folder)
        .succeed();
    let hung = command(&app, &[]).env("TROUBLE", "hang").start();
    let state = || std::fs::read_to_string(format!("/proc/{}/syscall", hung.pid())).unwrap();
    let is_hung = |state: String| {
        state.starts_with(&format!("{} ", libc::SYS_read))
            && state.split(' ').nth(3) == Some("0x10")
    };
    wait_until("the hang", || is_hung(state()));

    for (section, (heading, trouble, answers)) in sections.into_iter().zip(RECIPES) {
        assert_eq!(section.lines().next(), Some(heading));
        let scripts: Vec<_> = section.split("```sh\n").skip(1).collect();
        assert_eq!(scripts.len(), answers.len(), "{heading}");
        for (script, answer) in scripts.into_iter().zip(answers) {
            let ran = command("sh", &["-c", script.split("```").next().unwrap()])
                .envs([("PATH", &*path), ("TROUBLE", trouble), ("PID", &hung.pid().to_string())])
                .current_dir(folder.path())
                .run();
            println!("{}{}", ran.stdout, ran.stderr);
            assert_lines(&(ran.stdout + &ran.stderr), answer);
        }
    }
}

#[test]
fn the_picture_is_drawn_from_a_coloured_trace() {
    let script = "\"$0\" strace --color always -e access cat /dev/null 2>&1 | \"$1\" 'a < b'";
    let ran = command("sh", &["-c", script, SYSBEAM]).arg(repository("tools/draw-trace")).succeed();
    assert_lines(&ran.stdout, &["^<svg ", "a &lt; b", "fill=\"#[0-9a-f]+\">access<", "</svg>"]);
}
