//! A rate-limited API for the tests, benchmarks and examples.
