//! The push buffer format: a header, then one word for each of a run of consecutive methods.

const INCREMENTING: u32 = 1;
const MAX_COUNT: usize = (1 << 13) - 1;

/// Methods on their way to a channel.
#[derive(Clone, Debug, Default)]
pub struct PushBuffer {
    words: Vec<u32>,
}

impl PushBuffer {
    pub fn words(&self) -> &[u32] {
        &self.words
    }

    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.words)
    }

    pub fn clear(&mut self) {
        self.words.clear();
    }

    pub fn append(&mut self, more: &Self) {
        self.words.extend_from_slice(&more.words);
    }

    /// Sends `values` to `method` and the methods that follow it.
    #[inline]
    pub fn methods<const N: usize>(&mut self, subchannel: u32, method: u32, values: [u32; N]) {
        const { assert!(N > 0 && N <= MAX_COUNT) };
        let header = INCREMENTING << 29 | (N as u32) << 16 | subchannel << 13 | method >> 2;
        self.words.push(header);
        self.words.extend_from_slice(&values);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Method {
    pub subchannel: u32,
    pub method: u32,
    pub value: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadPush {
    #[error("unknown method header {0:#010x}")]
    UnknownHeader(u32),
    #[error("the push ends inside the data of header {0:#010x}")]
    Truncated(u32),
}

/// Reads what a [`PushBuffer`] can write, and nothing else.
pub fn parse(mut words: &[u32]) -> Result<Vec<Method>, BadPush> {
    let mut methods = Vec::with_capacity(words.len());
    while let [header, rest @ ..] = words {
        let count = (header >> 16) as usize & MAX_COUNT;
        if header >> 29 != INCREMENTING || header & 1 << 12 != 0 || count == 0 {
            return Err(BadPush::UnknownHeader(*header));
        }
        let (values, rest) = rest
            .split_at_checked(count)
            .ok_or(BadPush::Truncated(*header))?;
        methods.extend((header & 0xfff..).zip(values).map(|(word, &value)| Method {
            subchannel: header >> 13 & 7,
            method: word << 2,
            value,
        }));
        words = rest;
    }
    Ok(methods)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_of_methods_has_the_header_that_the_chip_accepts() {
        let mut push = PushBuffer::default();
        push.methods(1, 0x2a0, [0xfe, 0]);
        assert_eq!(push.words(), [0x2002_20a8, 0xfe, 0]);
        let method = |method, value| Method {
            subchannel: 1,
            method,
            value,
        };
        assert_eq!(
            parse(push.words()),
            Ok(vec![method(0x2a0, 0xfe), method(0x2a4, 0)])
        );
    }

    #[test]
    fn malformed_pushes_are_refused() {
        assert_eq!(parse(&[0]), Err(BadPush::UnknownHeader(0)));
        assert_eq!(
            parse(&[0x2002_20a8, 1]),
            Err(BadPush::Truncated(0x2002_20a8))
        );
    }
}
