//! Times of day follow a step of the clock, in every output. The clock is set only in a guest.

use serde_json::Value;

use crate::formats::{query, timeline};
use crate::support::{Guest, Run, Trace, sysbeam};

const DAY: u64 = 86_400_000_000_000;

/// Each run's marks go to `NAME.marks`.
pub const STEPS: &str = r#"
stepped() { ./sysbeam "${@:2}" ./clock_step step >"$1.marks" || [[ $? == 1 ]]; }
stepped bpf strace --backend bpf -ttt -e access -o bpf
stepped ptrace --backend ptrace --wall-clock --format-threads 2 -e access -o ptrace
stepped flight strace --last 9 -ttt -e access -o flight
stepped recorded trace record -q -e access -o recorded
stepped switched trace record -q --switch-output=1s -e access -o switched
"#;

/// Asserts that the time of each marked call lies between those that the program saw around it.
/// `time_of` gives it in nanoseconds, since the epoch or since midnight.
#[track_caller]
fn assert_times(guest: &Guest, run: &str, time_of: impl Fn(&str) -> u64) {
    let marks = guest.read(&format!("{run}.marks"));
    assert_eq!(marks.lines().count(), 3, "{run}");
    for line in marks.lines() {
        let [mark, before, after] = line.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        // Text is cut to microseconds.
        let before = before.parse::<u64>().unwrap() / 1000 * 1000;
        let (span, time) = (after.parse::<u64>().unwrap() - before, time_of(mark));
        assert!((time + DAY - before % DAY) % DAY <= span, "{run}: {time} for {line}");
    }
}

/// The time that the mark's line begins with, as `SECONDS.MICROS` or `HH:MM:SS.MICROS`.
fn time_in(text: &str, mark: &str) -> u64 {
    let line = text.lines().find(|line| line.contains(mark)).expect(text);
    let (seconds, micros) = line.split(' ').next().unwrap().split_once('.').expect(line);
    let seconds = seconds.split(':').fold(0, |sum, part| sum * 60 + part.parse::<u64>().unwrap());
    (seconds * 1_000_000 + micros.parse::<u64>().unwrap()) * 1000
}

pub fn check_steps(guest: &Guest) {
    for run in ["bpf", "ptrace", "flight"] {
        assert_times(guest, run, |mark| time_in(&guest.read(run), mark));
    }
    let replay = |line: &str| {
        sysbeam(&line.split(' ').collect::<Vec<_>>()).current_dir(guest.path()).succeed().stdout
    };
    let text = replay("strace --input recorded -ttt -o -");
    assert_times(guest, "recorded", |mark| time_in(&text, mark));

    // Each file must stand alone, also one that began after a step.
    let files = std::fs::read_dir(guest.path()).unwrap().map(|it| it.unwrap().file_name());
    let files = files.filter_map(|name| name.into_string().ok());
    let text: String = files
        .filter(|name| name.starts_with("switched.2"))
        .map(|name| replay(&format!("-i {name} --wall-clock -o -")))
        .collect();
    assert_times(guest, "switched", |mark| time_in(&text, mark));

    replay("-i recorded --format parquet -o table.parquet");
    assert_times(guest, "recorded", |mark| {
        let sql =
            format!("SELECT unix_time_ns FROM 'table.parquet' WHERE args->>'filename' = '{mark}'");
        query(guest.path(), &sql)[0][0].as_u64().unwrap()
    });

    replay("-i recorded --format perfetto -o timeline");
    let (json, marks) =
        (Trace::parse(&replay("-i recorded --json -o -")), timeline(guest.path(), "timeline"));
    let time = |step: &Value| step["time_ns"].as_u64().unwrap();
    let steps: Vec<_> = json.of_type("clock").into_iter().map(time).collect();
    assert_eq!(steps.len(), 2);
    assert_eq!(
        steps,
        marks.iter().filter(|it| it["name"] == "clock").map(time).collect::<Vec<_>>()
    );
}
