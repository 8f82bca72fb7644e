//! Splits an option string into words.
//!
//! These are not a shell's rules, as macro bodies are C: `#`, `$` and the quotes of a character
//! constant are ordinary text.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

/// `None` if a quote is left open.
pub fn split(text: &[u8]) -> Option<Vec<OsString>> {
    let mut words = Vec::new();
    let mut word: Option<Vec<u8>> = None;
    let mut open_quote = None;
    let mut bytes = text.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        if open_quote.is_none() && (byte.is_ascii_whitespace() || byte == b'\x0b') {
            words.extend(word.take().map(OsString::from_vec));
            continue;
        }
        let word = word.get_or_insert_default();
        match (byte, open_quote) {
            (b'\\', _) => word.push(bytes.next_if(|next| b"\" ".contains(next)).unwrap_or(byte)),
            (b'"', None) => open_quote = Some(byte),
            (b'\'', None) if matches!(&word[..], b"" | b"-I") => open_quote = Some(byte),
            (_, Some(quote)) if byte == quote => open_quote = None,
            _ => word.push(byte),
        }
    }
    words.extend(word.map(OsString::from_vec));
    open_quote.is_none().then_some(words)
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn words_are_split_as_people_write_them() {
        let cases: [(&str, &[&str]); 8] = [
            (" \t\r\n\x0b\x0c", &[]),
            ("-w\r\n\t-DA=1  ", &["-w", "-DA=1"]),
            (r#"-I "a b" -I"c d""#, &["-I", "a b", "-Ic d"]),
            (r"-I 'a b' -I'c d' -Ie\ f", &["-I", "a b", "-Ic d", "-Ie f"]),
            (r#"-DT="unsigned int""#, &["-DT=unsigned int"]),
            (r#"-DS=\"text\n\""#, &[r#"-DS="text\n""#]),
            (r"-DC='x' -DD='\\'", &["-DC='x'", r"-DD='\\'"]),
            ("-D S(x)=#x -D$", &["-D", "S(x)=#x", "-D$"]),
        ];
        for (text, words) in cases {
            assert_eq!(split(text.as_bytes()).unwrap(), words, "{text}");
        }
    }

    #[test]
    fn an_open_quote_is_refused() {
        assert_eq!(split(br#"-I "a b"#), None);
    }
}
