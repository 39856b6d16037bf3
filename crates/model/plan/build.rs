fn main() -> std::io::Result<()> {
    sysbeam_cheader::generate("include/plan.h", "plan.rs")?;
    sysbeam_cheader::generate("include/sieve.h", "sieve.rs")
}
