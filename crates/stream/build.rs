fn main() -> std::io::Result<()> {
    sysbeam_cheader::generate("include/records.h", "records.rs")
}
