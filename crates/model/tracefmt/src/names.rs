//! Names for the kernel's addresses.

/// What the traced kernel's addresses stand for. An address without a name prints as a number.
pub trait Names {
    /// The kernel symbol that holds `address`, and the offset in it, for `%ps` and `%pS`.
    fn symbol(&self, _address: u64) -> Option<(&str, u64)> {
        None
    }

    /// The constant string at `address`, from `printk_formats`, for `%s` of a pointer.
    fn string(&self, _address: u64) -> Option<&str> {
        None
    }
}

/// Knows no address.
#[derive(Clone, Copy, Debug)]
pub struct NoNames;

impl Names for NoNames {}
