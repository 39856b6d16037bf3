//! Two tracers watch one run of a real program, and nearly all their lines must be equal: BPF and
//! strace 7.2, and then ptrace for an ordinary user and BPF.
//!
//! `--nocapture` shows each program's figure and the lines that differ.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::support::{Guest, NOBODY, Run, command, strace7, sysbeam, trace_together};

const LEAST_SHARE: f64 = 0.995;

/// Makes the files that the programs work on.
const SET_UP: &str = "
    mkdir -p tree/sub
    awk 'BEGIN { for (n = 1; n <= 30; n++) for (i = 1; i <= n * 50; i++) print i >(\"tree/file\" n) }'
    ln -s file1 tree/link; cp tree/file1* tree/sub
    printf '#include <%s.h>\\n' stdio stdlib pthread signal unistd netinet/in >hello.c
    echo 'int main(void) { puts(\"hello\"); }' >>hello.c";

/// How many lines the two have in common, in order. Prints the others.
fn common_lines(mut ours: &[&str], mut theirs: &[&str]) -> usize {
    let mut common = 0;
    while !ours.is_empty() || !theirs.is_empty() {
        // The nearest place at which they agree again.
        let mut splits =
            (0..ours.len() + theirs.len()).flat_map(|sum| (0..=sum).map(move |it| (it, sum - it)));
        let agreement = splits.find(|&(i, j)| i < ours.len() && ours.get(i) == theirs.get(j));
        let (i, j) = agreement.unwrap_or((ours.len(), theirs.len()));
        ours[..i].iter().for_each(|line| println!("  < {line}"));
        theirs[..j].iter().for_each(|line| println!("  > {line}"));
        let step = usize::from(agreement.is_some());
        (ours, theirs, common) = (&ours[i + step..], &theirs[j + step..], common + step);
    }
    common
}

/// A program with what must happen around it. All are shell text, run in the prepared folder.
#[derive(Default)]
struct Case<'a> {
    before: &'a str,
    traced: &'a str,
    /// Runs beside it, untraced.
    peer: &'a str,
}

impl Case<'_> {
    /// The share of lines that the two tracers agree on. `user` is whom the first one runs as.
    fn compare(&self, mut tracers: [Command; 2], options: &str, user: &str) -> f64 {
        let place = tempfile::tempdir().unwrap();
        let isolate = |command: &mut Command| {
            let environment = [
                ("PATH", "/usr/bin:/bin"),
                ("HOME", "/nonexistent"),
                ("LC_ALL", "C"),
                ("TZ", "UTC"),
            ];
            command.env_clear().envs(environment).current_dir(&place);
        };
        let shell = |script: &str| {
            let mut shell = command("sh", &["-ec", script]);
            isolate(&mut shell);
            shell
        };
        shell(&format!("{SET_UP}\n{}\nchown -hR {user} .", self.before)).succeed();
        let _peer = shell(self.peer).start();
        if self.traced == CLIENT {
            shell(AWAIT_SERVER).succeed();
        }
        let outputs = tracers.each_mut().map(|tracer| {
            let output = tempfile::tempdir().unwrap();
            fs::set_permissions(&output, fs::Permissions::from_mode(0o777)).unwrap();
            isolate(tracer.args(options.split(' ')).arg("-o").arg(output.path().join("t")));
            output
        });
        let [starter, joiner] = &mut tracers;
        let run = trace_together(starter, joiner, self.traced);
        let [ours, theirs] = outputs.map(|output| run.threads_in(output.path()));
        assert!(ours.keys().eq(theirs.keys()), "{:?} {:?}", ours.keys(), theirs.keys());
        let (mut equal, mut total) = (0, 0);
        for pair in ours.values().zip(theirs.values()) {
            let [ours, theirs]: [Vec<_>; 2] = [pair.0, pair.1].map(|text| text.lines().collect());
            equal += common_lines(&ours, &theirs);
            total += ours.len().max(theirs.len());
        }
        let (share, name) = (equal as f64 / total as f64, self.traced.lines().next().unwrap());
        println!(
            "{equal} of {total} lines ({:.2}%) are equal: {user} {options} {name}",
            100.0 * share
        );
        share
    }

    #[track_caller]
    fn check(&self) {
        let Some(strace) = strace7() else { return };
        let (bpf, copy) = (|| sysbeam(&["strace", "--backend", "bpf"]), Guest::open_to_all());
        let mut ptrace = command("env", &NOBODY);
        ptrace.arg(copy.path().join("sysbeam")).args(["strace", "--backend", "ptrace"]);
        let shares = [
            self.compare([bpf(), command(&strace, &[])], "-ff", "root"),
            self.compare([bpf(), command(&strace, &[])], "-ff -y -s 256", "root"),
            self.compare([ptrace, bpf()], "-ff -y -s 256", "nobody"),
        ];
        assert!(shares.iter().all(|&share| share >= LEAST_SHARE), "{shares:?}");
    }
}

fn check(traced: &str) {
    Case { traced, ..Case::default() }.check();
}

#[test]
fn ls() {
    check("ls -lR tree");
}

#[test]
fn cp() {
    Case { before: "mkdir copy", traced: "cp -a tree/file* tree/link copy", ..Case::default() }
        .check();
}

#[test]
fn sort() {
    check("sort -o sorted tree/file*");
}

#[test]
fn tar() {
    check("tar -cf tree.tar tree");
}

#[test]
fn git() {
    let before =
        "git init -q; git add .; git -c user.name=a -c user.email=a@example.com commit -qm first
        for n in 1 2 3; do echo more >>tree/file$n; done";
    Case { before, traced: "git diff --stat -p", ..Case::default() }.check();
}

#[test]
fn gcc() {
    check("gcc -O1 -c hello.c");
}

#[test]
fn python() {
    check(
        r#"python3 -IBc 'import json, pathlib, subprocess; print(json.dumps([len(p.read_text()) for p in sorted(pathlib.Path("tree").glob("file*"))]))'"#,
    );
}

#[test]
fn node() {
    check(
        r#"node -e '
for (let round = 0; round < 16; round++) {
    fs.mkdirSync("copy" + round);
    for (const name of fs.readdirSync("tree").filter(name => fs.statSync("tree/" + name).isFile()))
        fs.writeFileSync(`copy${round}/${name}`, fs.readFileSync("tree/" + name));
}'"#,
    );
}

/// Serves one request, in one write, on a port of the loopback address, whose URL it puts in a file.
const SERVER: &str = r#"python3 -IBc '
import http.server, pathlib, socketserver
class Handler(http.server.SimpleHTTPRequestHandler):
    wbufsize = -1
    def log_message(self, *arguments): pass
server = socketserver.TCPServer(("127.0.0.1", 0), Handler)
pathlib.Path("url").write_text(f"http://127.0.0.1:{server.server_address[1]}/tree/file1")
server.handle_request()'"#;
const AWAIT_SERVER: &str = "until [ -s url ]; do sleep 0.05; done";
const CLIENT: &str = "wget -q --no-config --no-proxy -O page -i url";

#[test]
fn http_client() {
    Case { traced: CLIENT, peer: SERVER, ..Case::default() }.check();
}

#[test]
fn http_server() {
    let peer = format!("{AWAIT_SERVER}; {CLIENT}");
    Case { traced: SERVER, peer: &peer, ..Case::default() }.check();
}
