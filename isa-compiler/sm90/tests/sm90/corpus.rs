//! Our PTX corpus, assembled once for all tests.
//!
//! Each line of a file in `tests/corpus` becomes a kernel, which repeats the line for every
//! choice among its `<alternatives|in brackets>`. Registers say what they are by their names:
//! `%a %b %c` differ between lanes, `%ua %ub %uc` are uniform, `%y %z` are scratch and `%x` is
//! stored. Capitals have 64 bits and a leading `h` means 16. `%p %q` are predicates of each lane,
//! `%py` is scratch and `%px` is used.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::LazyLock;

use isa_oracle::{Function, ptxas};

const PRELUDE: &str = include_str!("../corpus/prelude.ptx");
pub const DECLARATIONS: &str = ".reg .b32 %a, %b, %c, %ua, %ub, %uc, %x, %y, %z;
    .reg .b64 %A, %B, %C, %uA, %uB, %uC, %X, %Y, %Z;
    .reg .b16 %ha, %hb, %hc, %hx, %hy, %hz;
    .reg .pred %p, %q, %px, %py;\n";
pub const FILES: [(&str, &str); 5] = [
    ("integer", include_str!("../corpus/integer.txt")),
    ("uniform", include_str!("../corpus/uniform.txt")),
    ("float", include_str!("../corpus/float.txt")),
    ("memory", include_str!("../corpus/memory.txt")),
    ("warp", include_str!("../corpus/warp.txt")),
];

/// Every line at -O0 and at -O3, and chains of them at -O3.
pub static FUNCTIONS: LazyLock<Vec<Function>> = LazyLock::new(|| {
    let mut ptx = PRELUDE.to_owned();
    for (file, text) in FILES {
        for (number, line) in lines(text) {
            kernel(&mut ptx, &format!("{file}_{number}"), line).unwrap();
        }
    }
    let mut functions = ptxas(&ptx, 0);
    crate::chains::write(&mut ptx).unwrap();
    functions.extend(ptxas(&ptx, 3));
    functions
});

pub fn words() -> impl Iterator<Item = u128> {
    FUNCTIONS
        .iter()
        .flat_map(|function| function.code.as_chunks().0)
        .map(|word| u128::from_le_bytes(*word))
}

pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..)
        .zip(text.lines())
        .filter(|(_, line)| !line.starts_with('#'))
}

pub fn names(statement: &str) -> BTreeSet<&str> {
    statement
        .split('%')
        .skip(1)
        .filter_map(|rest| rest.split(|c: char| !c.is_alphabetic()).next())
        .collect()
}

pub fn choices(line: &str) -> Vec<String> {
    let Some((before, rest)) = line.split_once('<') else {
        return vec![line.to_owned()];
    };
    let (alternatives, after) = rest.split_once('>').expect("brackets are closed");
    alternatives
        .split('|')
        .flat_map(|choice| choices(&format!("{before}{choice}{after}")))
        .collect()
}

pub fn open_kernel(ptx: &mut String, name: &str) -> std::fmt::Result {
    writeln!(
        ptx,
        ".entry {name}(.param .u64 buffer, .param .align 8 .b8 arguments[4000]) {{
        .reg .b64 %lane; .reg .b32 %t;
        ld.param.u64 %lane, [buffer]; mov.b32 %t, %tid.x; mad.wide.u32 %lane, %t, 8192, %lane;"
    )
}

fn kernel(ptx: &mut String, name: &str, line: &str) -> std::fmt::Result {
    open_kernel(ptx, name)?;
    // Every use has a place of its own, so that ptxas shares nothing between the choices.
    let mut places = (8..).step_by(8);
    for statement in choices(line) {
        write!(ptx, "{{ {DECLARATIONS}")?;
        let mut stores = String::new();
        for (name, at) in names(&statement).into_iter().zip(&mut places) {
            let bits = match name {
                _ if name.ends_with(char::is_uppercase) => 64,
                _ if name.starts_with('h') => 16,
                _ => 32,
            };
            match name.to_lowercase().trim_start_matches('h') {
                "a" | "b" | "c" => writeln!(ptx, "ld.global.b{bits} %{name}, [%lane + {at}];")?,
                "ua" | "ub" | "uc" => {
                    writeln!(ptx, "ld.param.b{bits} %{name}, [arguments + {at}];")?
                }
                "p" | "q" => writeln!(
                    ptx,
                    "ld.global.b32 %t, [%lane + {at}]; setp.gt.s32 %{name}, %t, 3;"
                )?,
                "x" => writeln!(stores, "st.global.b{bits} [%lane + {at}], %{name};")?,
                "px" => writeln!(stores, "@%px st.global.b32 [%lane + {at}], 1;")?,
                _ => {}
            }
        }
        writeln!(ptx, "{statement}\n{stores}}}")?;
    }
    writeln!(ptx, "ret; }}")
}
