//! Real programs run once under each tracer, and nearly all lines must be equal: through BPF, and
//! through ptrace for an ordinary user.
//!
//! `--nocapture` shows each program's figure and the lines that differ.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::Tracer;
use super::mask::{Masked, mask};
use crate::support::{Guest, NOBODY, Run, command, strace7};

const LEAST_SHARE: f64 = 0.995;

/// Makes the files that the programs work on, the same each time.
const SET_UP: &str = "
    rm -rf work; mkdir -p work/tree/sub; cd work
    for n in $(seq 30); do seq $((n * 50)) >tree/file$n; done
    ln -s file1 tree/link; cp tree/file1* tree/sub
    printf '#include <%s.h>\\n' stdio stdlib pthread signal unistd netinet/in >hello.c
    echo 'int main(void) { puts(\"hello\"); }' >>hello.c
    find . -exec touch -h -d @1700000000 {} +";

/// The lines of each thread, masked, with the threads in the order of their making.
fn threads_in(folder: &Path, tracer_id: u32) -> Vec<Vec<Masked>> {
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let id_of = |path: &Path| Some(path.file_name()?.to_str()?.strip_prefix("t.")?.to_owned());
    let traces: BTreeMap<String, String> = files
        .filter_map(|path| Some((id_of(&path)?, fs::read_to_string(&path).unwrap())))
        .collect();
    let children = |id: &String| -> Vec<String> {
        let forks = traces[id]
            .lines()
            .filter(|line| ["clone", "fork(", "vfork("].iter().any(|it| line.starts_with(it)));
        let results = forks.filter_map(|line| Some(line.rsplit_once("= ")?.1.to_owned()));
        results.filter(|id| traces.contains_key(id)).collect()
    };
    let made: Vec<String> = traces.keys().flat_map(children).collect();
    let mut ids: Vec<String> = traces.keys().filter(|id| !made.contains(id)).cloned().collect();
    for at in 0..traces.len() {
        ids.extend(children(&ids[at]));
    }
    let all_ids = [&ids[..], &[tracer_id.to_string()]].concat();
    ids.iter().map(|id| traces[id].lines().map(|line| mask(line, &all_ids)).collect()).collect()
}

/// How many lines the two have in common, in order. Prints the others.
fn common_lines(mut ours: &[Masked], mut theirs: &[Masked]) -> usize {
    let mut common = 0;
    while !ours.is_empty() || !theirs.is_empty() {
        // The nearest place at which they agree again.
        let mut splits =
            (0..ours.len() + theirs.len()).flat_map(|sum| (0..=sum).map(move |it| (it, sum - it)));
        let agreement = splits.find(|&(i, j)| i < ours.len() && ours.get(i) == theirs.get(j));
        let (i, j) = agreement.unwrap_or((ours.len(), theirs.len()));
        ours[..i].iter().for_each(|Masked(line)| println!("  sysbeam {line}"));
        theirs[..j].iter().for_each(|Masked(line)| println!("  strace  {line}"));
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
    /// `tracer` is shell text too.
    fn trace(&self, tracer: &str, place: &Path, user: &str) -> Vec<Vec<Masked>> {
        let shell = |script: &str| {
            let mut shell = command("sh", &["-ec", script]);
            let environment = [
                ("PATH", "/usr/bin:/bin"),
                ("HOME", "/nonexistent"),
                ("LC_ALL", "C"),
                ("TZ", "UTC"),
            ];
            shell.env_clear().envs(environment).current_dir(place);
            shell
        };
        shell(&format!("{SET_UP}\n{}\ntouch output; chown -hR {user} .", self.before)).succeed();
        let _peer = shell(&format!("cd work\n{}", self.peer)).start();
        let output = tempfile::tempdir().unwrap();
        fs::set_permissions(&output, fs::Permissions::from_mode(0o777)).unwrap();
        let prefix = output.path().join("t");
        let wait = if self.traced == CLIENT { AWAIT_SERVER } else { "" };
        let mut running = shell(&format!(
            "cd work; {wait}exec setarch -R {tracer} -ff -o {} {} >output 2>&1",
            prefix.display(),
            self.traced,
        ))
        .start();
        let status = running.finish().status;
        assert!(status.success(), "{}", fs::read_to_string(place.join("work/output")).unwrap());
        threads_in(output.path(), running.pid())
    }

    #[track_caller]
    fn check(&self) {
        let Some(strace) = strace7() else { return };
        let (sysbeam, strace, place) =
            (Tracer::sysbeam(), Tracer::new(strace), Guest::open_to_all());
        let [sysbeam, strace] = [&sysbeam, &strace].map(|tracer| tracer.program.display());
        let as_root = |options| {
            (options, "0:0", [format!("{sysbeam} {options}"), format!("{strace} {options}")])
        };
        // strace's own files may be out of that user's reach, so it changes user itself.
        let unprivileged = [
            format!("{} ../sysbeam strace --backend ptrace -y -s 256", NOBODY.join(" ")),
            format!("{strace} -u 65534:65534 -y -s 256"),
        ];
        let runs = [as_root(""), as_root("-y -s 256"), ("ptrace", "65534:65534", unprivileged)];
        let shares = runs.map(|(options, user, tracers)| {
            let [ours, theirs] = tracers.map(|tracer| self.trace(&tracer, place.path(), user));
            let equal: usize =
                ours.iter().zip(&theirs).map(|(our, their)| common_lines(our, their)).sum();
            let total = ours.concat().len().max(theirs.concat().len());
            let share = equal as f64 / total as f64;
            println!(
                "{equal} of {total} lines ({:.2}%) are equal: {options} {}",
                100.0 * share,
                self.traced.lines().next().unwrap()
            );
            share
        });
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
    // Named one by one, since cp takes a folder's files in the order of their inodes.
    Case { before: "mkdir copy", traced: "cp -a tree/file* tree/link copy", ..Case::default() }
        .check();
}

#[test]
fn sort() {
    check("sort -S 1M --parallel=1 -o sorted tree/file*");
}

#[test]
fn tar() {
    check("tar --sort=name -cf tree.tar tree");
}

#[test]
fn git() {
    let before =
        "git init -q; git add .; git -c user.name=a -c user.email=a@example.com commit -qm first
        for n in 1 2 3; do echo more >>tree/file$n; done";
    // The change of owner that follows sets each file's ctime, by chance in a later second than the
    // one that git noted. It would then read every file, in that run only.
    let traced = "git -c core.preloadIndex=false -c core.trustCtime=false diff --stat -p";
    Case { before, traced, ..Case::default() }.check();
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

/// Its threads race at the start and the end, so a few futex calls are in only one of the runs.
#[test]
fn node() {
    check(
        r#"node --single-threaded --v8-pool-size=1 --random-seed=1 -e '
for (let round = 0; round < 16; round++) {
    fs.mkdirSync("copy" + round);
    for (const name of fs.readdirSync("tree").filter(name => fs.statSync("tree/" + name).isFile()))
        fs.writeFileSync(`copy${round}/${name}`, fs.readFileSync("tree/" + name));
}'"#,
    );
}

/// Serves one request, in one write, on a port of the loopback address, whose number it puts in a file.
const SERVER: &str = r#"python3 -IBc '
import http.server, pathlib, socketserver
class Handler(http.server.SimpleHTTPRequestHandler):
    wbufsize = -1
    def log_message(self, *arguments): pass
server = socketserver.TCPServer(("127.0.0.1", 0), Handler)
pathlib.Path("port").write_text(str(server.server_address[1]))
server.handle_request()'"#;
const AWAIT_SERVER: &str = "until [ -s port ]; do sleep 0.05; done; ";
const CLIENT: &str =
    "wget -q --no-config --no-proxy -O page http://127.0.0.1:$(cat port)/tree/file1";

#[test]
fn http_client() {
    Case { traced: CLIENT, peer: SERVER, ..Case::default() }.check();
}

#[test]
fn http_server() {
    let peer = format!("{AWAIT_SERVER}{CLIENT}");
    Case { traced: SERVER, peer: &peer, ..Case::default() }.check();
}
