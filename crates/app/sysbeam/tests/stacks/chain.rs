//! As `chain.c`.

use std::fs::File;
use std::hint::black_box;
use std::io::Read;
use std::os::fd::AsFd;

#[inline(always)]
fn folded_in(input: &mut File) -> usize {
    input.read(&mut [0; 3]).unwrap() // @chain::folded_in
}

#[inline(never)]
fn inner(input: &mut File) {
    black_box(folded_in(input)); // @chain::inner
}

fn main() {
    let mut input = File::from(std::io::stdin().as_fd().try_clone_to_owned().unwrap());
    black_box(input.read(&mut [0]).unwrap());
    inner(&mut input); // @chain::main
}
