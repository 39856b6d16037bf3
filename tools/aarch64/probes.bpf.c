// A script with a kprobe on a call's entry point, whose name depends on the architecture.
#define SEC(name) __attribute__((section(name), used))

SEC("entered=sys_getppid")
int entered(void *registers) { return 1; }

char _license[] SEC("license") = "GPL";
