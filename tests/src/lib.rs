//! What the test binaries and benchmarks share.
