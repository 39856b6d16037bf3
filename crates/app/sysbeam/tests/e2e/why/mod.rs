//! `--why`: each cause is planted and found, and a near miss is not blamed on it.

mod holders;
mod postgres;
mod refused;
mod slow;
mod ways;
