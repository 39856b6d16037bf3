# shellcheck shell=bash
# Runs the script in $1, as the first process of a PID namespace, and fails if anything is left.

fail() { echo "scene: $*" >&2; exit 1; }

# Repeats a command until it succeeds.
await() {
    local end=$((SECONDS + 60))
    until "$@"; do
        ((SECONDS < end)) || fail "waited in vain for $*: $(grep -s '^\(Name\|State\)' /proc/[0-9]*/status)"
        sleep 0.02
    done
}

# Notes the BPF programs, maps and links that are held now. They must be gone at the end.
holds() { grep -hs '^\(prog\|map\|link\)_id' /proc/[0-9]*/fdinfo/* >>held; }

# A command to trace: so many writes, and then two signs of life.
work() { holds; "$WRITERS" 1 "$1" && echo 'ran on'; touch worked; }

# As `&`, but SIGINT is not ignored.
start() { env --default-signal=INT "$@" & }

# Mounts a disk of this size on d.
small_disk() { mkdir d && mount -t tmpfs -o "size=$1" scene d; }

switches() { grep voluntary "/proc/$1/status"; }
has_switched() { [[ $(switches "$1") != "$2" ]]; }
# Waits until a process has been seen to run, twice.
runs() { for _ in 1 2; do await has_switched "$1" "$(switches "$1")"; done; }

is_alone() { local all=(/proc/[0-9]*); ((${#all[@]} == 1)); }
mounts() { grep -v '^scene ' /proc/mounts; }

export -f fail await holds work
export TMPDIR=$PWD/tmp XDG_CACHE_HOME=$PWD/cache HOME=$PWD
mkdir tmp
before=$(mounts)
(eval "$1") || fail "the script ended with $?"
await is_alone
[[ $(mounts) == "$before" ]] || fail "the mounts have changed: $(mounts)"
[[ -z $(ls -A tmp) ]] || fail "temporary files are left: $(ls -A tmp)"
