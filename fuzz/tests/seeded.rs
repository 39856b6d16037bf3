//! Every target, on its seeds and on the same few thousand mutations of them each time.

use sysbeam_fuzz::{Random, TARGETS, Target};

const MUTATIONS: usize = 3000;

/// Changes a byte or a word, leaves a piece out, or puts in a piece of a seed.
fn mutate(input: &mut Vec<u8>, seeds: &[Vec<u8>], random: &mut Random) {
    let at = random.below(input.len() + 1);
    let other = &seeds[random.below(seeds.len())];
    let piece = other.iter().skip(random.below(other.len() + 1)).take(random.below(16));
    match random.below(5) {
        0 | 1 => input.iter_mut().skip(at).take(1).for_each(|byte| *byte = random.word(&[]) as u8),
        2 => {
            let word = random.word(&[]).to_le_bytes();
            input[at & !7..].iter_mut().zip(word).for_each(|(byte, new)| *byte = new);
        }
        3 => _ = input.drain(at..input.len().min(at + random.below(16))),
        _ => _ = input.splice(at..at, piece.copied()),
    }
}

#[test]
fn no_target_fails() {
    // The sinks write their notices there. The test harness has a panic's message all the same.
    nix::unistd::dup2_stderr(std::fs::File::create("/dev/null").unwrap()).unwrap();
    for Target { name, run, seeds } in TARGETS {
        let check = |input: &[u8]| {
            let outcome = std::panic::catch_unwind(|| run(input));
            assert!(outcome.is_ok(), "{name} fails on b\"{}\"", input.escape_ascii());
        };
        let (seeds, mut random) = (seeds(), Random::default());
        seeds.iter().for_each(|seed| check(seed));
        for _ in 0..MUTATIONS {
            let mut input = seeds[random.below(seeds.len())].clone();
            (0..=random.below(4)).for_each(|_| mutate(&mut input, &seeds, &mut random));
            check(&input);
        }
    }
}
