//! Kernels that string random statements of the corpus together, each feeding the next. With
//! nothing to overlap, ptxas leaves its least distances, and it picks forms that a lone statement
//! does not get.

use std::fmt::Write;

use crate::corpus::{DECLARATIONS, FILES, choices, lines, names, open_kernel};

const KERNELS: usize = 1000;
/// These end the kernel, or are so long that they would take most of the time.
const LEFT_OUT: [&str; 8] = ["trap", "exit", "call", "brx", "div", "sqrt", "const", "%k"];

pub fn write(ptx: &mut String) -> std::fmt::Result {
    let usable = |line: &str| !LEFT_OUT.iter().any(|word| line.contains(word));
    let statements = FILES.map(|(file, text)| {
        (
            file,
            Vec::from_iter(
                lines(text)
                    .filter(|(_, line)| usable(line))
                    .map(|(_, line)| choices(line)),
            ),
        )
    });
    let mut rng = fastrand::Rng::with_seed(1);
    for number in 0..KERNELS {
        open_kernel(ptx, &format!("chain_{number}"))?;
        ptx.push_str(DECLARATIONS);
        for (at, name) in (0..).step_by(32).zip(["a", "b", "c"]) {
            let wide = name.to_uppercase();
            writeln!(
                ptx,
                "ld.global.b32 %{name}, [%lane + {at}]; ld.global.b16 %h{name}, [%lane + {at} + 8];
                ld.global.b64 %{wide}, [%lane + {at} + 16];
                ld.param.b32 %u{name}, [arguments + {at}]; ld.param.b64 %u{wide}, [arguments + {at} + 8];"
            )?;
        }
        writeln!(ptx, "setp.gt.s32 %p, %a, 3; setp.gt.s32 %q, %b, 3; again:")?;
        let favourites = [(); 3].map(|()| &statements[rng.usize(..statements.len())]);
        for _ in 0..rng.usize(4..14) {
            let (file, lines) = favourites[rng.usize(..favourites.len())];
            let line = &lines[rng.usize(..lines.len())];
            link(
                ptx,
                &line[rng.usize(..line.len())],
                *file == "uniform",
                if rng.bool() { "a" } else { "b" },
            )?;
        }
        if rng.u8(..3) == 0 {
            writeln!(ptx, "setp.lt.s32 %py, %a, %b; @%py bra again;")?;
        }
        writeln!(
            ptx,
            "st.global.b32 [%lane], %a; st.global.b32 [%lane + 64], %b; @%p st.global.b64 [%lane + 8], %A; ret; }}"
        )?;
    }
    Ok(())
}

/// Writes a statement, and moves its result into the inputs named `next`.
fn link(ptx: &mut String, statement: &str, uniform: bool, next: &str) -> std::fmt::Result {
    let (names, wide) = (names(statement), next.to_uppercase());
    writeln!(ptx, "{{ {statement} }}")?;
    if uniform && !statement.contains(':') {
        if names.contains("Y") {
            writeln!(ptx, "mov.b64 %u{wide}, %Y; cvt.u32.u64 %u{next}, %Y;")?;
        } else if names.contains("y") {
            writeln!(ptx, "mov.b32 %u{next}, %y; mov.b64 %u{wide}, {{%y, %uc}};")?;
        }
    }
    match ["px", "X", "hx", "x"]
        .into_iter()
        .find(|result| names.contains(result))
    {
        Some("px") => writeln!(
            ptx,
            "mov.pred %q, %p; mov.pred %p, %px; selp.b32 %a, %a, %c, %p;"
        ),
        Some("X") => writeln!(
            ptx,
            "mov.b64 %{wide}, %X; mov.b64 {{%a, %b}}, %X; cvt.u16.u64 %ha, %X;"
        ),
        Some("hx") => writeln!(ptx, "mov.b16 %h{next}, %hx; mov.b32 %{next}, {{%hx, %hc}};"),
        Some(_) => writeln!(
            ptx,
            "mov.b32 %{next}, %x; mov.b64 %{wide}, {{%x, %c}}; cvt.u16.u32 %ha, %x;"
        ),
        None => Ok(()),
    }
}
