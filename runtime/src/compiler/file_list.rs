//! Which files a run of clang read. It writes them, as a rule for make, over its own input, which
//! is a file in memory that it has finished with. So no folder need be writable.

use std::path::PathBuf;

use super::words;

const INPUT: &str = "/proc/self/fd/0";
const TARGET: &str = "katydid-read";

/// `-MV` puts odd names in quotes.
pub const ARGUMENTS: [&str; 6] = [
    "-dependency-file",
    INPUT,
    "-MT",
    TARGET,
    "-MV",
    "-sys-header-deps",
];

/// As where `/proc` is not mounted.
pub fn was_refused(messages: &str) -> bool {
    messages.contains(INPUT)
}

/// `None` if the input is still the source. A name that is misread is no file's.
pub fn parse(input: &[u8]) -> Option<Vec<PathBuf>> {
    let list = input.strip_prefix(TARGET.as_bytes())?.strip_prefix(b":")?;
    let names = words::split(list)?.into_iter().filter(|word| word != "\\");
    Some(names.map(PathBuf::from).collect())
}
