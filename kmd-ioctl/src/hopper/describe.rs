//! Pushes as text, with methods and QMD fields under their names.

use std::fmt::Write;

use super::methods::{FIRST_ENGINE_METHOD, SET_OBJECT, compute, copy, host};
use super::{BadPush, Method, Qmd, parse};
use crate::GpuAddress;

fn class_and_name(method: &Method) -> (&'static str, Option<&'static str>) {
    let (class, names) = match (method.subchannel, method.method) {
        (_, SET_OBJECT) => return ("host", Some("SET_OBJECT")),
        (_, ..FIRST_ENGINE_METHOD) => ("host", host::NAMES),
        (compute::SUBCHANNEL, _) => ("compute", compute::NAMES),
        (copy::SUBCHANNEL, _) => ("copy", copy::NAMES),
        _ => ("unbound", &[][..]),
    };
    let known = names.iter().find(|(number, _)| *number == method.method);
    (class, known.map(|&(_, name)| name))
}

/// A line for each method, and for each QMD that is sent and that `qmd_at` can read.
pub fn describe(
    words: &[u32],
    qmd_at: impl Fn(GpuAddress) -> Option<Qmd>,
) -> Result<String, BadPush> {
    let mut text = String::new();
    for method in parse(words)? {
        let (class, name) = class_and_name(&method);
        let name = name.map_or_else(|| format!("{:#x}", method.method), String::from);
        _ = write!(text, "\n{class}.{name} = {:#x}", method.value);
        if (method.subchannel, method.method) == (compute::SUBCHANNEL, compute::SEND_PCAS_A)
            && let Some(qmd) = qmd_at(u64::from(method.value) << 8)
        {
            _ = write!(text, "\n  {qmd:?}");
        }
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use bytemuck::Zeroable;

    use super::*;
    use crate::hopper::{PushBuffer, qmd};

    #[test]
    fn methods_and_fields_have_their_names() {
        let mut push = PushBuffer::default();
        push.methods(copy::SUBCHANNEL, host::WFI, [0]);
        push.methods(copy::SUBCHANNEL, copy::PITCH_IN, [16, 32]);
        push.methods(compute::SUBCHANNEL, 0xffc, [1]);
        push.methods(compute::SUBCHANNEL, compute::SEND_PCAS_A, [0x12]);
        let mut launch = Qmd::zeroed();
        launch.set(qmd::GRID_WIDTH, 7u32);
        let text = describe(push.words(), |address| {
            (address == 0x1200).then_some(launch)
        });
        assert_eq!(
            text.unwrap(),
            "\nhost.WFI = 0x0\ncopy.PITCH_IN = 0x10\ncopy.PITCH_OUT = 0x20\ncompute.0xffc = 0x1\
             \ncompute.SEND_PCAS_A = 0x12\n  Qmd { GRID_WIDTH: 0x7 }"
        );
    }
}
