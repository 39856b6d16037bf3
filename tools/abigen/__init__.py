"""The generator of the tables in crates/model/abi/generated."""
