//! `--exe` and `--children`. Each program is a copy that nothing else on the machine runs.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use super::*;

struct Folder(TempDir);

impl Folder {
    fn new() -> Folder {
        Folder(tempfile::tempdir().unwrap())
    }

    fn at(&self, name: &str) -> String {
        self.0.path().canonicalize().unwrap().join(name).to_str().unwrap().into()
    }

    /// A name that no other program has, and that is longer than a process's can be.
    fn own_name(&self) -> String {
        format!("followed-program{}", self.0.path().file_name().unwrap().display())
    }

    fn shell(&self, script: &str) -> String {
        format!("cd {} && name={} first={} && {script}", self.at(""), self.own_name(), first_call())
    }

    fn prepare(&self, script: &str) {
        command("sh", &["-ec", &self.shell(script)]).succeed();
    }
}

/// Debian's nginx with two workers, which a shell starts again whenever it ends.
struct Nginx {
    folder: Folder,
    supervisor: Running,
}

const NGINX_SETTINGS: &str = "daemon off; worker_processes 2; pid pid; error_log stderr; events {}
    http { access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
           uwsgi_temp_path .; scgi_temp_path .; server { listen unix:socket; return 200; } }";

fn copy_of_nginx() -> Folder {
    let folder = Folder::new();
    let original = fetched("nginx").with_file_name("usr/sbin/nginx");
    folder.prepare(&format!(
        "cp {} nginx; mkdir other; cp nginx other; chmod 755 .",
        original.display()
    ));
    folder
}

impl Nginx {
    fn start() -> Nginx {
        let folder = copy_of_nginx();
        fs::write(folder.at("settings"), format!("user root; {NGINX_SETTINGS}")).unwrap();
        let script = "while :; do ./nginx -e stderr -p . -c settings; rm -f socket; done";
        let supervisor = command("sh", &["-c", &folder.shell(script)]).start();
        let nginx = Nginx { folder, supervisor };
        nginx.wait_for_new_workers(&[]);
        nginx
    }

    fn master(&self) -> Option<u32> {
        fs::read_to_string(self.folder.at("pid")).ok()?.trim().parse().ok()
    }

    fn workers(&self) -> Vec<u32> {
        sysbeam_host::procfs::descendants_of(self.master().as_slice(), std::process::id())
    }

    fn wait_for_new_workers(&self, old: &[u32]) {
        wait_until("new workers", || {
            let workers = self.workers();
            workers.len() == 2 && !workers.iter().any(|pid| old.contains(pid))
        });
    }

    fn get(&self, path: &str) {
        let mut socket = UnixStream::connect(self.folder.at("socket")).unwrap();
        socket.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).unwrap();
        let mut answer = String::new();
        socket.read_to_string(&mut answer).unwrap();
        assert!(answer.contains("200 OK"), "{answer}");
    }

    /// Traces a request, one after a reload and one after a restart, and checks who served each.
    fn follow(&self, target: &[&str]) -> Trace {
        let mut tracer = sysbeam(&["trace", "--json", "-o", "-"]).args(target).start();
        tracer.wait_for("\"start\"");
        let mut servers = Vec::new();
        for (path, signal) in [
            ("/first", None),
            ("/reloaded", Some(Signal::SIGHUP)),
            ("/restarted", Some(Signal::SIGTERM)),
        ] {
            if let (Some(signal), old) = (signal, self.workers()) {
                kill(Pid::from_raw(self.master().unwrap() as i32), signal).unwrap();
                self.wait_for_new_workers(&old);
            }
            command(self.folder.at("other/nginx"), &["-v"]).succeed();
            self.get(path);
            servers.push((path, self.workers()));
        }
        tracer.signal(Signal::SIGINT);
        let trace = Trace::parse(&tracer.finish().stdout);
        for (path, workers) in servers {
            let is_request = |call: &&Value| call["args"].to_string().contains(path);
            let request = trace.calls("recvfrom").into_iter().find(is_request).expect(path);
            assert!(workers.contains(&(pid_of(request) as u32)), "{request}");
        }
        let is_other = |line: &&Value| line.to_string().contains("nginx version");
        assert_eq!(trace.lines.iter().find(is_other), None);
        trace
    }
}

#[test]
fn nginx_is_followed_through_a_reload_and_a_restart_by_its_path() {
    let nginx = Nginx::start();
    let trace = nginx.follow(&["--exe", &nginx.folder.at("nginx")]);
    let names = BTreeSet::from_iter(trace.lines.iter().filter_map(|line| line["comm"].as_str()));
    assert_eq!(names, ["nginx"].into());
    // Two masters, and three pairs of workers.
    assert_eq!(BTreeSet::from_iter(trace.of_type("syscall").into_iter().map(pid_of)).len(), 8);
}

#[test]
fn nginx_is_followed_through_a_reload_and_a_restart_as_a_shells_children() {
    let nginx = Nginx::start();
    let trace = nginx.follow(&["-p", &nginx.supervisor.pid().to_string(), "--children"]);
    let names = BTreeSet::from_iter(trace.lines.iter().filter_map(|line| line["comm"].as_str()));
    assert_eq!(names, ["nginx", "rm", "sh"].into());
    assert_eq!(notices(&trace), [""; 0]);
}

#[test]
fn a_target_with_children_gets_a_hint_and_a_name_is_pointed_to_exe() {
    let nginx = Nginx::start();
    let master = nginx.master().unwrap().to_string();
    let hint = "the target has 2 children, which are not traced; --children adds them";
    assert!(sysbeam(&["-p", &master, "true"]).succeed().stderr.contains(hint));
    assert!(
        !sysbeam(&["-p", &nginx.workers()[0].to_string(), "true"])
            .succeed()
            .stderr
            .contains("child")
    );
    for backend in ["bpf", "ptrace"] {
        let mut tracer =
            sysbeam(&["strace", "--backend", backend, "--children", "-p", &master]).start();
        nginx.workers().iter().for_each(|pid| tracer.wait_for(&format!("Process {pid} attached")));
        nginx.get("/seen");
        tracer.wait_for("GET /seen");
    }
    assert!(sysbeam(&["-p", "nginx"]).run().with_status(2).stderr.contains("--exe nginx"));
}

#[test]
fn no_first_call_is_missed_in_200_starts_of_nginx() {
    let folder = copy_of_nginx();
    let script =
        folder.shell("for _ in $(seq 200); do ./nginx -v; done 2>/dev/null; other/nginx -v");
    let trace = Trace::of(&["--exe", &folder.at("nginx"), "sh", "-c", &script]);
    let mut firsts = BTreeMap::new();
    for call in trace.of_type("syscall") {
        firsts.entry(pid_of(call)).or_insert(call["name"].as_str().unwrap());
    }
    // The loader begins so.
    assert_eq!(Vec::from_iter(firsts.into_values()), ["brk"; 200]);
}

#[test]
fn a_program_is_known_by_each_way_to_it_and_no_other() {
    let folder = Folder::new();
    folder.prepare(
        r#"mkdir -p a/b other; cp $first a/$name; cp $first other/$name; cp $first a/${name}x
        ln -s a/$name link; ln -s a shortcut; cp $first plain; ln -s ../../plain a/b/$name"#,
    );
    let script = folder.shell(
        "$PWD/a/$name 1001; a/$name 1002; ./link 1003; shortcut/$name 1004; (cd a/b; .././/$name 1005)
        other/$name 1006; a/b/$name 1007; a/${name}x 1008; ./plain 1009
        cp $first new; mv new a/$name; a/$name 1010",
    );
    for hooks in ["raw", "classic"] {
        let seen = |program: &str| {
            let trace = Trace::of(&["--hooks", hooks, "--exe", program, "sh", "-c", &script]);
            Vec::from_iter(marks(&trace).iter().map(|mark| mark.0 - 1000))
        };
        assert_eq!(seen(&folder.at(&format!("a/{}", folder.own_name()))), [1, 2, 3, 4, 5, 10]);
        assert_eq!(seen(&folder.own_name()), [1, 2, 3, 4, 5, 6, 7, 10]);
    }
}

#[test]
fn a_script_counts_by_its_own_name_whether_it_runs_already_or_not() {
    for interpreter in ["/bin/sh", "/usr/bin/env sh"] {
        let folder = Folder::new();
        folder.prepare(&format!(
            r#"mkdir a; mkfifo go done; printf '#!{interpreter}\necho ready\n%s\n' \
                '[ $2 ] && read _ <go; '$first' $1; [ -z $2 ] || echo >done' >a/$name; chmod +x a/$name"#
        ));
        let script = folder
            .shell("echo >go; read _ <done; (cd a; ../a/./$name 1002); sh -c \"$first 1003\"");
        for program in [folder.own_name(), folder.at(&format!("a/{}", folder.own_name()))] {
            let mut running =
                command("sh", &["-c", &folder.shell("exec a/$name 1001 waits")]).start();
            running.wait_for("ready");
            // This only has the script among its arguments.
            let mut reader = command("sh", &["-c", &folder.shell("exec tail -f a/$name")]).start();
            reader.wait_for("ready");
            let trace = Trace::of(&["--exe", &program, "sh", "-c", &script]);
            assert_eq!(marks(&trace), [(1001, ""), (1002, "")], "{interpreter} {program}");
            assert!(!trace.lines.iter().any(|line| line["comm"] == "tail"));
            let is_warning =
                |it: &&serde_json::Value| it["text"].as_str().unwrap().contains("#! line");
            assert_eq!(trace.of_type("notice").iter().any(is_warning), interpreter.contains("env"));
        }
    }
}

#[test]
fn a_program_in_a_chroot_has_its_path_inside_and_outside() {
    let folder = Folder::new();
    folder.prepare("mkdir jail; cp $first jail/$name");
    let (name, script) = (folder.own_name(), folder.shell("chroot jail /$name 1001"));
    for path in [format!("/{name}"), folder.at(&format!("jail/{name}"))] {
        let shown =
            sysbeam(&["strace", "-b", "execve", "--exe", &path, "sh", "-c", &script]).succeed();
        assert_lines(&shown.stderr, &[r"close\(1001\)"]);
    }
}

#[test]
fn a_daemon_that_forks_during_the_attach_is_not_lost() {
    let folder = Folder::new();
    folder.prepare(&format!("cp {} hopper", program("hopper")));
    let daemon = command(folder.at("hopper"), &[]).start();
    wait_until("the daemon", || daemon.stdout().contains("ready"));
    sysbeam(&["-e", "close", "--exe", &folder.at("hopper")]).start().wait_for("close(fd: 1001)");
}

#[test]
fn sysbeam_is_no_child_of_the_shell_that_it_traces() {
    for backend in ["bpf", "ptrace"] {
        let script =
            format!("{SYSBEAM} --json -o - --backend {backend} -p $$ --children sleep 0.1; :");
        let trace = Trace::parse(&command("sh", &["-c", &script]).succeed().stdout);
        assert!(
            trace.lines.iter().all(|line| line["comm"].is_null() || line["comm"] == "sh"),
            "{:?}",
            trace.lines
        );
    }
}

#[test]
fn each_failed_start_is_dumped_and_a_failed_helper_is_not() {
    let folder = Folder::new();
    folder.prepare(r#"printf '#!/bin/sh\n%s $1 1; exit $2\n' $first >$name; chmod +x $name"#);
    let script = folder.shell("./$name 1001 3; ./$name 1002 0; ./$name 1003 4; true");
    let trace = Trace::of(&["--exe", &folder.own_name(), "--last", "5", "sh", "-c", &script]);
    let dumps =
        notices(&trace).into_iter().filter_map(|it| Some(&it.split_once("exited with ")?.1[..1]));
    assert_eq!(Vec::from_iter(dumps), ["3", "4"]);
}

#[test]
fn options_that_would_do_nothing_are_refused() {
    for (line, cause) in [
        ("--children true", "--children needs -p"),
        ("--wait true", "--wait needs -G"),
        ("--exe /none/x -p 1", "conflict"),
        ("--exe / true", "is not a program"),
        ("--exe /none/x --no-inherit true", "--no-inherit needs"),
        ("--exe /none/x --lossless true", "--lossless needs"),
        ("--exe /none/x --backend ptrace true", "--exe needs BPF"),
        ("strace --exe /none/x --kill-on-exit true", "would kill a followed service"),
        ("--show-service true", "--show-service needs"),
        ("--unit a* true", "is not a unit's name"),
        ("--pod a/b/c true", "is not a pod"),
    ] {
        let status = if line.starts_with("strace") { 1 } else { 2 };
        let ran = sysbeam(&Vec::from_iter(line.split(' '))).run().with_status(status);
        assert!(ran.stderr.contains(cause), "{line}: {}", ran.stderr);
    }
}
