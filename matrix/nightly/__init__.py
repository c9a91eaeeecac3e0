"""The nightly matrix that ci/nightly runs. It drives the command line, and needs no packages."""
