//! The Linux system-call ABI.
