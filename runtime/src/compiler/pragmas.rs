//! Programs write `#pragma OPENCL EXTENSION` for any extension, and clang warns of those that need
//! none, or that it does not know. Only an extension that Katydid lacks deserves the warning.

use std::fmt::Write;

use super::features;

pub const SILENCE: &str = "-Wno-ignored-pragmas";

/// Source that makes clang accept the pragma for nearly every extension that Katydid has.
pub fn declarations() -> String {
    let mut text = String::new();
    for (name, _) in features::extensions() {
        for state in ["begin", "end"] {
            _ = writeln!(text, "#pragma OPENCL EXTENSION {name} : {state}");
        }
    }
    text
}

/// Whether clang has ignored pragmas, and only for extensions that Katydid has. No declaration
/// helps an extension that clang reserves for later versions of the language.
pub fn only_ours_were_ignored(messages: &str) -> bool {
    let is_about_pragma = |line: &&str| {
        (line.contains(" warning: ") || line.contains(" error: ")) && line.contains(" - ignor")
    };
    let mut ignored = messages.lines().filter(is_about_pragma).peekable();
    ignored.peek().is_some()
        && ignored.all(|line| line.split('\'').nth(1).is_some_and(features::has))
}
