//! Integer PTX against the host.

use fastrand::Rng;

use crate::snippets::Snippets;

pub fn operand(rng: &mut Rng) -> u64 {
    let mut word = || match rng.u8(..4) {
        0 => rng
            .choice([0, 1, 0x7fff_ffff, 0x8000_0000, u32::MAX])
            .unwrap(),
        1 => rng.u32(..70),
        _ => rng.u32(..) >> rng.u32(..3).pow(4),
    };
    u64::from(word()) << 32 | u64::from(word())
}

/// Adds the snippets that every integer type has. `$s` ends the names of its registers.
macro_rules! for_type {
    ($snippets:ident, $ptx:literal, $s:literal, $ty:ty, $unsigned:ty, $double:ty) => {{
        let mut case = |ptx: &str, host: fn($ty, $ty, $ty) -> $ty| {
            let ptx = ptx
                .replace('T', $ptx)
                .replace('W', &$ptx[1..])
                .replace('#', $s);
            $snippets.exact(ptx, move |[a, b, c]| {
                host(a as $ty, b as $ty, c as $ty) as $unsigned as u64
            });
        };
        case("add.T %d#, %a#, %b#; sub.T %d#, %d#, %c#", |a, b, c| {
            a.wrapping_add(b).wrapping_sub(c)
        });
        case("mad.lo.T %d#, %a#, %b#, %c#", |a, b, c| {
            a.wrapping_mul(b).wrapping_add(c)
        });
        case("mul.hi.T %d#, %a#, %b#", |a, b, _| {
            ((a as $double * b as $double) >> <$ty>::BITS) as $ty
        });
        case("min.T %x#, %a#, %b#; max.T %d#, %x#, %c#", |a, b, c| {
            a.min(b).max(c)
        });
        case("or.bW %x#, %b#, 1; div.T %d#, %a#, %x#", |a, b, _| {
            a.wrapping_div(b | 1)
        });
        case("or.bW %x#, %b#, 2; rem.T %d#, %a#, %x#", |a, b, _| {
            a.wrapping_rem(b | 2)
        });
        case("div.T %d#, %a#, 7", |a, _, _| a / 7);
        case(
            "and.b32 %x32, %b32, 127; shr.T %d#, %a#, %x32",
            |a, b, _| a.unbounded_shr(b as u32 & 127),
        );
        case(
            "and.b32 %x32, %b32, 127; shl.bW %d#, %a#, %x32",
            |a, b, _| a.unbounded_shl(b as u32 & 127),
        );
        case("shl.bW %x#, %a#, 5; sub.T %d#, %b#, %x#", |a, b, _| {
            b.wrapping_sub(a << 5)
        });
        case("sad.T %d#, %a#, %b#, %c#", |a, b, c| {
            (a.abs_diff(b) as $ty).wrapping_add(c)
        });
        case(
            "setp.le.T %p, %a#, %b#; setp.ne.xor.T %p, %a#, %c#, %p; selp.T %d#, %a#, %b#, %p",
            |a, b, c| {
                if (a <= b) != (a != c) { a } else { b }
            },
        );
    }};
}

#[test]
fn arithmetic_of_every_width() {
    let mut s = Snippets::default();
    for_type!(s, "u16", "16", u16, u16, u32);
    for_type!(s, "s16", "16", i16, u16, i32);
    for_type!(s, "u32", "32", u32, u32, u64);
    for_type!(s, "s32", "32", i32, u32, i64);
    for_type!(s, "u64", "", u64, u64, u128);
    for_type!(s, "s64", "", i64, u64, i128);
    s.check(operand);
}

#[test]
fn bits_and_mixed_widths() {
    let mut s = Snippets::default();
    let mut word = |ptx: &str, host: fn(u32, u32, u32) -> u32| {
        s.exact(ptx, move |[a, b, c]| {
            host(a as u32, b as u32, c as u32).into()
        });
    };
    word("abs.s32 %d32, %a32", |a, _, _| (a as i32).unsigned_abs());
    word("add.sat.s32 %d32, %a32, %b32", |a, b, _| {
        (a as i32).saturating_add(b as i32) as u32
    });
    word("lop3.b32 %d32, %a32, %b32, %c32, 0xca", |a, b, c| {
        a & b | !a & c
    });
    word("brev.b32 %d32, %a32", |a, _, _| a.reverse_bits());
    word("clz.b32 %d32, %a32", |a, _, _| a.leading_zeros());
    word("bfind.s32 %d32, %a32", |a, _, _| {
        (a ^ (a as i32 >> 31) as u32).checked_ilog2().unwrap_or(!0)
    });
    word("shf.l.wrap.b32 %d32, %a32, %a32, %b32", |a, b, _| {
        a.rotate_left(b)
    });
    word("shf.r.clamp.b32 %d32, %a32, %b32, %c32", |a, b, c| {
        ((u64::from(b) << 32 | u64::from(a)) >> c.min(32)) as u32
    });
    word(
        "and.b32 %x32, %b32, 15; bfe.s32 %d32, %a32, %x32, 9",
        |a, b, _| ((a >> (b & 15) << 23) as i32 >> 23) as u32,
    );
    word(
        "and.b32 %x32, %c32, 31; bfi.b32 %d32, %a32, %b32, %x32, 7",
        |a, b, c| b & !(127 << (c & 31)) | (a & 127) << (c & 31),
    );
    word("prmt.b32 %d32, %a32, %b32, %c32", |a, b, c| {
        let bytes = (u64::from(b) << 32 | u64::from(a)).to_le_bytes();
        let pick =
            |nibble: u32| bytes[nibble as usize & 7] as i8 >> if nibble & 8 == 0 { 0 } else { 7 };
        u32::from_le_bytes([0, 4, 8, 12].map(|place| pick(c >> place) as u8))
    });
    word("dp4a.s32.u32 %d32, %a32, %b32, %c32", |a, b, c| {
        let pairs = a.to_le_bytes().into_iter().zip(b.to_le_bytes());
        c.wrapping_add_signed(pairs.map(|(a, b)| i32::from(a as i8) * i32::from(b)).sum())
    });
    word("max.s16x2 %d32, %a32, %b32", |a, b, _| {
        let half =
            |shift: u32| u32::from(((a >> shift) as i16).max((b >> shift) as i16) as u16) << shift;
        half(0) | half(16)
    });
    s.exact("popc.b64 %d32, %a", |[a, ..]| a.count_ones().into());
    s.exact("abs.s64 %d, %a", |[a, ..]| (a as i64).unsigned_abs());
    s.exact("mad.wide.s32 %d, %a32, %b32, %c", |[a, b, c]| {
        c.wrapping_add_signed(i64::from(a as i32) * i64::from(b as i32))
    });
    s.exact(
        "cvt.s64.s32 %x, %a32; shl.b64 %x, %x, 3; add.u64 %d, %x, %b",
        |[a, b, _]| b.wrapping_add_signed(i64::from(a as i32) << 3),
    );
    s.exact("add.cc.u64 %x, %a, %b; addc.u64 %d, %c, 0", |[a, b, c]| {
        c.wrapping_add(a.overflowing_add(b).1.into())
    });
    s.check(operand);
}

/// Operands that are the same in a whole group, which ptxas keeps on the uniform datapath.
#[test]
fn uniform_datapath() {
    let mut s = Snippets::default();
    s.exact(
        "mov.u32 %x32, %nctaid.x; mov.u32 %y32, %ntid.x; mul.wide.u32 %x, %x32, 0xfedcba98;
         cvt.u64.u32 %y, %y32; shl.b64 %y, %y, 27; sub.u64 %x, %x, %y; shr.u64 %y, %x, 3;
         xor.b64 %x, %x, %y; setp.gt.u64 %p, %x, %y; selp.u64 %x, %x, %y, %p; add.u64 %d, %a, %x",
        |[a, ..]| {
            let x = 32 * 0xfedc_ba98_u64 - (64 << 27);
            a.wrapping_add((x ^ x >> 3).max(x >> 3))
        },
    );
    s.check(operand);
}
