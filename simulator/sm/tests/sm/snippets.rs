//! Runs a few lines of PTX in every thread, and compares with a host function.
//!
//! A snippet finds three operands in `%a`, `%b` and `%c`, their low words in `%a32`.. and their low
//! halves in `%a16`... It leaves its result in one of `%d`, `%d32`, `%d16` and the predicate `%dp`.

use std::fmt::Write;

use fastrand::Rng;

use crate::ptx::{HEADER, Module};

const GROUP: u32 = 64;
const THREADS: usize = 2048;

pub type Operands = [u64; 3];
/// Given a warp's operands, a lane and that lane's result: `Err` has what was expected.
type Judge = Box<dyn Fn(&[Operands], usize, u64) -> Result<(), u64>>;

#[derive(Default)]
pub struct Snippets(Vec<(String, Judge)>);

impl Snippets {
    pub fn exact(&mut self, ptx: impl Into<String>, host: impl Fn(Operands) -> u64 + 'static) {
        self.across_lanes(ptx, move |warp, lane| host(warp[lane]));
    }

    pub fn across_lanes(
        &mut self,
        ptx: impl Into<String>,
        host: impl Fn(&[Operands], usize) -> u64 + 'static,
    ) {
        let judge = move |warp: &[Operands], lane, result| match host(warp, lane) {
            expected if expected == result => Ok(()),
            expected => Err(expected),
        };
        self.0.push((ptx.into(), Box::new(judge)));
    }

    /// For results that may differ from the host's as far as `is_close(result, expected)` allows.
    pub fn close(
        &mut self,
        ptx: impl Into<String>,
        host: impl Fn(Operands) -> u64 + 'static,
        is_close: impl Fn(u64, u64) -> bool + 'static,
    ) {
        let judge = move |warp: &[Operands], lane: usize, result| match host(warp[lane]) {
            expected if is_close(result, expected) => Ok(()),
            expected => Err(expected),
        };
        self.0.push((ptx.into(), Box::new(judge)));
    }

    pub fn check(self, operand: impl Fn(&mut Rng) -> u64) {
        let mut source = HEADER.to_owned();
        for (index, (ptx, _)) in self.0.iter().enumerate() {
            write_kernel(&mut source, index, ptx);
        }
        let module = Module::new(&source);
        let operands = crate::ptx::random(1, THREADS, |rng| [(); 3].map(|()| operand(rng)));
        let mut failures = String::new();
        for (index, (ptx, judge)) in self.0.iter().enumerate() {
            for mut run in module.runs_with_seeds(&format!("snippet{index}"), 1) {
                let args = [run.add(&operands), run.add(&[0u64; THREADS])];
                let failure =
                    match run.try_launch([THREADS as u32 / GROUP, 1, 1], [GROUP, 1, 1], &args) {
                        Err(fault) => Some(fault.to_string()),
                        Ok(()) => {
                            (0..)
                                .zip(run.read::<u64>(args[1]))
                                .find_map(|(thread, result)| {
                                    let warp = &operands[thread / 32 * 32..][..32];
                                    let expected = judge(warp, thread % 32, result).err()?;
                                    Some(format!(
                                        "{:x?} gave {result:#x}, not {expected:#x}",
                                        operands[thread]
                                    ))
                                })
                        }
                    };
                failures.extend(failure.map(|failure| format!("{ptx} ({run}): {failure}\n")));
            }
        }
        assert!(failures.is_empty(), "{failures}");
    }
}

fn write_kernel(source: &mut String, index: usize, ptx: &str) {
    let widen = [
        ("%d32", "cvt.u64.u32 %d, %d32;"),
        ("%d16", "cvt.u64.u16 %d, %d16;"),
        ("%dp", "selp.u64 %d, 1, 0, %dp;"),
    ];
    let widen = widen
        .iter()
        .find(|(name, _)| ptx.contains(name))
        .map_or("", |(_, line)| line);
    writeln!(
        source,
        ".visible .entry snippet{index}(.param .u64 operands, .param .u64 results) {{
            .reg .b64 %a, %b, %c, %d, %x, %y, %address;
            .reg .b32 %a32, %b32, %c32, %d32, %x32, %y32, %thread, %group;
            .reg .b16 %a16, %b16, %c16, %d16, %x16;
            .reg .pred %dp, %p, %q;
            mov.u32 %thread, %tid.x;
            mov.u32 %group, %ctaid.x;
            mad.lo.u32 %thread, %group, {GROUP}, %thread;
            ld.param.u64 %address, [operands];
            mad.wide.u32 %address, %thread, 24, %address;
            ld.global.u64 %a, [%address];
            ld.global.u64 %b, [%address + 8];
            ld.global.u64 %c, [%address + 16];
            cvt.u32.u64 %a32, %a; cvt.u32.u64 %b32, %b; cvt.u32.u64 %c32, %c;
            cvt.u16.u64 %a16, %a; cvt.u16.u64 %b16, %b; cvt.u16.u64 %c16, %c;
            {ptx};
            {widen}
            ld.param.u64 %address, [results];
            mad.wide.u32 %address, %thread, 8, %address;
            st.global.u64 [%address], %d;
            ret;
        }}"
    )
    .unwrap();
}

/// Crowds the ends of the range and the values near one, where rounding is hard.
pub fn float_bits(rng: &mut Rng, exponent_bits: u32, fraction_bits: u32) -> u64 {
    let top = (1 << exponent_bits) - 1;
    let exponent = match rng.u8(..8) {
        0 => rng.u64(..2),
        1 => top - rng.u64(..2),
        2 => rng.u64(..=top),
        3 => top.min(top / 2 + rng.u64(..66)),
        _ => top / 2 - 3 + rng.u64(..8),
    };
    let ones = (1 << fraction_bits) - 1;
    let fraction = match rng.u8(..4) {
        0 => ones << rng.u32(..=fraction_bits),
        1 => 0,
        _ => rng.u64(..),
    };
    (rng.u64(..2) << exponent_bits | exponent) << fraction_bits | fraction & ones
}
