//! Names and lines of stripped programs: beside them, inside them, and from debuginfod.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::Path;

use super::*;

const STRIP: &str = r#"
    gcc -O2 -g -o full "$0"
    objcopy --only-keep-debug --compress-debug-sections full kept
    objcopy --strip-all --add-gnu-debuglink=kept full linked
    objcopy --strip-debug kept symbols
    xz symbols
    objcopy --strip-all --add-section .gnu_debugdata=symbols.xz full mini
    objcopy --strip-all full bare"#;

fn stripped() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    command("sh", &["-ec", STRIP]).arg(source("chain.c")).current_dir(&folder).succeed();
    folder
}

#[test]
fn a_linked_file_has_lines_and_an_embedded_one_names() {
    let folder = stripped();
    let wait_of = |name: &str| {
        let program = folder.path().join(name);
        Trace::of(&["-e", "read", "--max-stack=20", program.to_str().unwrap()]).last("read").clone()
    };
    assert_eq!(in_file(&wait_of("linked"), "chain.c"), marked("chain.c"));
    assert!(names(&wait_of("mini")).windows(3).any(|it| it == ["inner", "outer", "main"]));
    assert!(!names(&wait_of("bare")).contains(&"inner"));
}

/// Answers each request with the file, but only once `go` is dropped.
fn serve(listener: TcpListener, file: Vec<u8>, go: std::sync::mpsc::Receiver<()>) {
    for mut client in listener.incoming().flatten() {
        BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
        let _ = go.recv();
        let head = format!("HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n", file.len());
        let _ = client.write_all(&[head.as_bytes(), &file].concat());
    }
}

#[test]
fn debuginfod_brings_them_and_the_trace_does_not_wait() {
    let folder = stripped();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (file, (go, wait)) =
        (std::fs::read(folder.path().join("kept")).unwrap(), std::sync::mpsc::channel());
    std::thread::spawn(move || serve(listener, file, wait));
    let run = command(repository("tools/fetch-debian"), &["debuginfod"]).succeed().stdout;
    let client = format!(
        "echo 'exec {} debuginfod-find \"$@\"' | sed '1i#!/bin/sh' >$0; chmod +x $0",
        run.trim()
    );
    command("sh", &["-c", &client]).arg(folder.path().join("debuginfod-find")).succeed();

    let trace = |path: &Path| {
        let script = "while :; do ./bare; /bin/sleep 0.05; done";
        let mut tracer = sysbeam(&[
            "-e",
            "read",
            "--filter",
            "count == 3",
            "--max-stack=9",
            "/bin/sh",
            "-c",
            script,
        ]);
        tracer
            .current_dir(&folder)
            .env("PATH", path)
            .env("DEBUGINFOD_URLS", &url)
            .env("no_proxy", "*");
        tracer.env("DEBUGINFOD_CACHE_PATH", folder.path().join("cache")).start()
    };
    trace(Path::new("/nowhere")).wait_for("its client debuginfod-find is missing");
    let path = format!("{}:/usr/bin", folder.path().display());
    let mut tracer = trace(path.as_ref());
    wait_until("calls without names", || tracer.stderr().matches("count: 3)").count() >= 3);
    assert!(!tracer.stderr().contains("chain.c"));
    drop(go);
    tracer.wait_for("chain.c:14)");
}
