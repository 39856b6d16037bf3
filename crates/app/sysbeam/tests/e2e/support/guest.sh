# shellcheck shell=bash
# Serves the tests inside a guest. Each line of input names a folder with a `.script`, which is run
# with its output in `.stdout` and `.stderr`. The answer is a line with the script's exit status.
set -eu

export group=/sys/fs/cgroup/script

# What a script may change for a while, and must then put back.
state() {
    cat /sys/devices/system/cpu/online /sys/kernel/debug/sched/preempt $group/cgroup.events \
        /proc/sys/kernel/{bpf_stats_enabled,perf_event_paranoid,yama/ptrace_scope}
    bpftool prog show
}

# The kernel ends processes and frees BPF programs in its own time.
is_as_found() {
    local end=$((SECONDS + 120))
    until [[ $(state) == "$found" ]]; do
        ((SECONDS < end)) || return
        sleep 0.1
    done
}

# Runs in namespaces of its own, on a copy of the folder in memory. That is faster than the
# shared folder, where Linux 6.12 also zeroes parts of a file that is read as it grows.
play() {
    local place status=0
    mount --bind "$1" /run/shared
    for place in /tmp /dev/shm "$1"; do mount --mkdir -t tmpfs fresh "$place"; done
    cd "$1"
    chmod --reference=/run/shared .
    # One copy for all scripts, so that QEMU translates its code once.
    [[ -e /run/bin/sysbeam ]] || cp /run/shared/sysbeam /run/bin
    ln -s /run/bin/sysbeam .
    find /run/shared -mindepth 1 -maxdepth 1 ! -name sysbeam -exec cp -a -t . {} +
    (echo 0 >$group/cgroup.procs && exec timeout 900 setsid bash -e .script) >.stdout 2>.stderr || status=$?
    echo 1 >$group/cgroup.kill
    find . -xdev -type f -exec cp --parents -t /run/shared {} +
    return $status
}
export -f play

mkdir /run/bin /run/shared $group
found=$(state)
while read -r folder; do
    status=0
    unshare -imu bash -ec "play ${folder@Q}" </dev/null >&2 || status=$?
    if ((status == 0)) && [[ ! -e $folder/.last ]] && ! is_as_found; then
        printf 'The script found the guest so:\n%s\nand has left it so:\n%s\n' "$found" "$(state)" >>"$folder/.stderr"
        status=1
    fi
    echo $status
done
