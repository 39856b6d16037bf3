//! The differences from strace that are kept on purpose, as `excuses.txt` has them.

use std::fs;

use regex_lite::Regex;

/// What a line must be like, for a rule to apply to it.
enum Condition {
    Matches(Regex),
    /// The call says that there is more than the program has made room for.
    LengthGrows,
    /// A count has more than 32 bits, and is small without the others.
    WideCount,
    /// The size that `bpf` is given can end within a field.
    CutField,
}

struct Rule {
    kind: String,
    condition: Condition,
    /// What each line may have from the word in which they part.
    ours: Regex,
    theirs: Regex,
}

pub struct Excuses(Vec<Rule>);

fn numbers(text: &str) -> impl Iterator<Item = i128> {
    text.split(|it: char| !it.is_alphanumeric() && it != '-').filter_map(|word| word.parse().ok())
}

impl Condition {
    fn holds(&self, line: &str) -> bool {
        match self {
            Condition::Matches(pattern) => pattern.is_match(line),
            Condition::LengthGrows => {
                let lengths: Vec<_> = numbers(&line[line.rfind('[').unwrap_or(0)..]).collect();
                line.starts_with("getsockopt(") && line.contains(" => ") && lengths[1] > lengths[0]
            }
            Condition::CutField => {
                let arguments = line.strip_prefix("bpf(").and_then(|it| it.rsplit_once(") = "));
                arguments.and_then(|it| numbers(it.0).last()).is_some_and(|size| size % 8 != 0)
            }
            Condition::WideCount => numbers(line).any(|it| it >> 32 > 0 && it as u32 <= 32),
        }
    }
}

/// How far the two are equal, in whole words.
fn shared(ours: &str, theirs: &str) -> usize {
    let same = ours.bytes().zip(theirs.bytes()).take_while(|(a, b)| a == b).count();
    let is_word = |it: char| it.is_alphanumeric() || it == '_';
    let splits_word = ours[same..].starts_with(is_word) || theirs[same..].starts_with(is_word);
    if splits_word { ours[..same].trim_end_matches(is_word).len() } else { same }
}

/// How long the match is. Lines are long, and the crate is slow in a test's build.
fn matched(pattern: &Regex, text: &str) -> Option<usize> {
    match pattern.as_str().strip_prefix("^(?:.*").and_then(|end| end.strip_suffix(')')) {
        Some(end) if regex_lite::escape(end) == end => Some(text.rfind(end)? + end.len()),
        _ => Some(pattern.find(text)?.end()),
    }
}

impl Excuses {
    pub fn read() -> Excuses {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/strace/generated/excuses.txt");
        let (text, mut kind, mut rules) = (fs::read_to_string(path).unwrap(), "", Vec::new());
        let mut patterns = Vec::new();
        for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            if let Some(definition) = line.split_once(" = ").filter(|_| line.starts_with('{')) {
                patterns.push(definition);
                continue;
            }
            let Some(rule) = line.strip_prefix('\t') else {
                kind = line;
                continue;
            };
            let rule = patterns
                .iter()
                .fold(rule.to_owned(), |rule, (name, pattern)| rule.replace(name, pattern));
            let [condition, ours, theirs] = rule.split('\t').collect::<Vec<_>>()[..] else {
                panic!("a rule has three parts: {line}");
            };
            let condition = match condition {
                "LENGTH_GROWS" => Condition::LengthGrows,
                "CUT_FIELD" => Condition::CutField,
                "WIDE_COUNT" => Condition::WideCount,
                pattern => Condition::Matches(Regex::new(pattern).unwrap()),
            };
            let [ours, theirs] =
                [ours, theirs].map(|it| Regex::new(&format!("^(?:{it})")).unwrap());
            rules.push(Rule { kind: kind.to_owned(), condition, ours, theirs });
        }
        Excuses(rules)
    }

    /// The kind of the first difference if rules explain them all, or else what is left of each line.
    pub fn explain<'a>(&self, ours: &'a str, theirs: &'a str) -> Result<&str, [&'a str; 2]> {
        let (mut rest, mut first) = ([ours, theirs], None);
        while rest[0] != rest[1] {
            let same = shared(rest[0], rest[1]);
            rest = rest.map(|line| &line[same..]);
            let skip = |rule: &Rule| {
                // Most rules are for one call, and fail at the line's first letters.
                let is_quick = matches!(&rule.condition, Condition::Matches(it) if it.as_str().starts_with('^'));
                if is_quick && !rule.condition.holds(ours) {
                    return None;
                }
                let ends = [matched(&rule.ours, rest[0])?, matched(&rule.theirs, rest[1])?];
                (ends != [0, 0] && (is_quick || rule.condition.holds(ours))).then_some(ends)
            };
            let found = self.0.iter().find_map(|rule| Some((rule, skip(rule)?)));
            let (rule, ends) = found.ok_or(rest)?;
            rest = [&rest[0][ends[0]..], &rest[1][ends[1]..]];
            first.get_or_insert(rule.kind.as_str());
        }
        Ok(first.unwrap_or_default())
    }
}
