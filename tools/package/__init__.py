"""Builds the static binary, and packs it as a tarball and a .deb."""
