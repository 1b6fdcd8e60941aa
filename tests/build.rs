//! Copies each Rust block of the recipes page to a file, so that tests can run it as it stands.

use std::path::Path;
use std::{env, fs, io};

const PAGE: &str = "../docs/recipes.md";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={PAGE}");
    let out = env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?;
    for section in fs::read_to_string(PAGE)?.split("\n## ").skip(1) {
        let title = section.lines().next().unwrap_or_default();
        let block = section.split("```").find_map(|b| b.strip_prefix("rust"));
        let file = Path::new(&out).join(format!("{title}.rs"));
        fs::write(file, block.unwrap_or_default())?;
    }
    Ok(())
}
