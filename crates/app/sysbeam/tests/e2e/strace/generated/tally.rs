//! Counts the lines that equal strace's, and those whose difference is excused or not.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Mutex;

use sysbeam_abi::text_key;

use super::excuses::Excuses;
use super::setting;

#[derive(Default)]
struct Counts {
    equal: usize,
    excused: BTreeMap<String, usize>,
    /// Examples by their kind.
    different: BTreeMap<String, Vec<String>>,
}

pub struct Tally {
    excuses: Excuses,
    counts: Mutex<Counts>,
}

/// The call, and the last field before its two lines part.
fn kind_of(before: &str) -> String {
    let field = before.rsplit_once('=').and_then(|it| it.0.rsplit(['{', '(', ' ']).next());
    format!("{} {}", before.split('(').next().unwrap_or(""), field.unwrap_or(""))
}

impl Tally {
    pub fn new() -> Tally {
        Tally { excuses: Excuses::read(), counts: Mutex::default() }
    }

    /// Compares the two lines of a `call` from a script of `puppet.c`.
    pub fn add(&self, options: &str, call: &[u8], ours: &str, theirs: &str) {
        let verdict = self.excuses.explain(ours, theirs);
        let mut counts = self.counts.lock().unwrap();
        match verdict {
            Ok("") => counts.equal += 1,
            Ok(kind) => *counts.excused.entry(kind.to_owned()).or_default() += 1,
            Err([rest, their_rest]) => {
                if let Ok(folder) = std::env::var("SYSBEAM_KEEP") {
                    fs::write(format!("{folder}/{options} {:x}", text_key(call)), call).unwrap();
                }
                let kind = kind_of(&ours[..ours.len() - rest.len()]);
                counts.different.entry(kind).or_default().push(format!(
                    "{options}, at `{rest:.30}` and `{their_rest:.30}`\n  sysbeam {ours}\n   strace {theirs}"
                ));
            }
        }
    }

    /// Prints the counts, fails if a difference has no excuse, and gives the number of lines.
    pub fn finish(self) -> usize {
        let Counts { equal, excused, mut different } = self.counts.into_inner().unwrap();
        for (kind, examples) in &mut different {
            examples.sort_by_key(String::len);
            for example in examples.iter().take(setting("SYSBEAM_EXAMPLES", 1) as usize) {
                println!("{kind}: {} times, as with {example}", examples.len());
            }
        }
        excused.iter().for_each(|(kind, count)| println!("{count:>7} excused: {kind}"));
        let unexplained = different.values().flatten().count();
        let all = equal + excused.values().sum::<usize>() + unexplained;
        println!("of {all} lines, {equal} are equal, and {unexplained} differ without an excuse");
        assert!(different.is_empty(), "these should not differ: {:?}", different.keys());
        all
    }
}
