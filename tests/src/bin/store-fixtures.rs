//! Writes the stores' fixtures to `tests/data/stores`. It needs redis-server.

fn main() -> anyhow::Result<()> {
    throttle_tests::stores::fixture::write()
}
