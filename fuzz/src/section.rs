//! Any name of a script's section is a place to attach to, or gets the forms that are.

use sysbeam_bpf::scripts::Section;

pub fn run(input: &[u8]) {
    match Section::parse(&String::from_utf8_lossy(input)) {
        Ok(Section::Tracepoint { system, event, .. }) => {
            // They become a path in tracefs.
            assert!([system, event].iter().all(|name| !name.is_empty() && !name.contains('/')));
        }
        Ok(Section::Probe(probe)) => assert!(!probe.name.is_empty() && !probe.function.is_empty()),
        Ok(_) => {}
        Err(error) => assert!(error.to_string().contains("the valid forms are"), "{error}"),
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    crate::texts(&[
        "sched:sched_*",
        "tp/sched/sched_switch",
        "!syscalls:sys_enter_openat",
        "uprobe//bin/a=b:main",
        "exec=/my dir/é.out;force=yes; done=work*%return $retval:u32",
        "module=ext4;inlines=no;p=do_open+0x10 n=$arg1:s64 how->flags file->f_path.dentry",
        "p=f a=+8(-0x10(%di)):string b=argv[1] c=@symbol",
    ])
}
