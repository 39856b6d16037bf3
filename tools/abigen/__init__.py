"""The generator of the tables in crates/abi/generated."""
