fn main() -> std::io::Result<()> {
    sysbeam_cheader::generate("include/records.h", "records.rs")?;
    sysbeam_cheader::generate("include/counts.h", "counts.rs")
}
