//! Integer operators and functions, against 128-bit arithmetic.

use crate::elementwise::{Case, INTEGERS, Number, check};
use crate::machine::{Built, Range, value};

type Reference = fn(Number, i128, i128, i128) -> Option<i128>;

fn saturated(ty: Number, value: i128) -> Option<i128> {
    Some(value.clamp(ty.least(), ty.greatest()))
}

fn high_product(ty: Number, a: i128, b: i128) -> i128 {
    a.wrapping_mul(b) >> ty.bits
}

fn unsigned(ty: Number, a: i128) -> u64 {
    a as u64 & ty.mask()
}

/// Narrower operands are promoted to `int` first.
fn shift_count(ty: Number, count: i128) -> u32 {
    count as u32 % ty.bits.max(32)
}

/// The offset and width of a bit field, as the expressions below derive them from `c`.
fn field(ty: Number, c: i128) -> (u32, u32) {
    let offset = c as u32 % ty.bits;
    (offset, (c as u32 >> 3 & 31) % (ty.bits - offset + 1))
}

const FUNCTIONS: &[(&str, Reference)] = &[
    ("a / (b | 2)", |_, a, b, _| {
        Some(a / (b | 2)).filter(|_| b | 2 != -1)
    }),
    ("a % (b | 2)", |_, a, b, _| {
        Some(a % (b | 2)).filter(|_| b | 2 != -1)
    }),
    ("(a << b) ^ (a >> c)", |ty, a, b, c| {
        Some((a << shift_count(ty, b)) ^ (a >> shift_count(ty, c)))
    }),
    ("(a < b) + 2 * (b >= c) + 4 * !a", |_, a, b, c| {
        Some(i128::from(a < b) + 2 * i128::from(b >= c) + 4 * i128::from(a == 0))
    }),
    ("abs(a) ^ abs_diff(b, c)", |_, a, b, c| {
        Some(a.abs() ^ (b - c).abs())
    }),
    ("add_sat(a, b)", |ty, a, b, _| saturated(ty, a + b)),
    ("sub_sat(a, b)", |ty, a, b, _| saturated(ty, a - b)),
    ("mad_sat(a, b, c)", |ty, a, b, c| {
        saturated(ty, a.saturating_mul(b).saturating_add(c))
    }),
    ("hadd(a, b) ^ rhadd(b, c)", |_, a, b, c| {
        Some((a + b) >> 1 ^ (b + c + 1) >> 1)
    }),
    ("clamp(a, min(b, c), max(b, c))", |_, a, b, c| {
        Some(a.clamp(b.min(c), b.max(c)))
    }),
    ("clz(a) ^ ctz(b) ^ popcount(c)", |ty, a, b, c| {
        let leading = unsigned(ty, a).leading_zeros() - (64 - ty.bits);
        Some((leading ^ b.trailing_zeros().min(ty.bits) ^ unsigned(ty, c).count_ones()).into())
    }),
    ("mul_hi(a, c) ^ mad_hi(a, b, c)", |ty, a, b, c| {
        Some(high_product(ty, a, c) ^ (high_product(ty, a, b) + c))
    }),
    ("rotate(a, b)", |ty, a, b, _| {
        let moved = u128::from(unsigned(ty, a)) << (b as u32 % ty.bits);
        Some((moved | moved >> ty.bits) as i128)
    }),
    ("bitselect(a, b, c) ^ select(a, b, c)", |_, a, b, c| {
        Some((a & !c | b & c) ^ if c != 0 { b } else { a })
    }),
    ("bit_reverse(a)", |ty, a, _, _| {
        Some(((a as u64).reverse_bits() >> (64 - ty.bits)).into())
    }),
    ("bitfield_insert(a, b, FIELD)", |ty, a, b, c| {
        let (offset, width) = field(ty, c);
        let mask = ((1 << width) - 1) << offset;
        Some(a & !mask | b << offset & mask)
    }),
    (
        "bitfield_extract_signed(a, FIELD) ^ bitfield_extract_unsigned(b, FIELD)",
        |ty, a, b, c| {
            let (offset, width) = field(ty, c);
            let signed = (a >> offset).unbounded_shl(128 - width) >> (128 - width.max(1));
            Some(signed ^ (b >> offset & ((1 << width) - 1)))
        },
    ),
];

fn case(ty: Number, expression: &str, reference: Reference) -> Case {
    let offset = format!("(uint)c % {}", ty.bits);
    let field = format!(
        "{offset}, ((uint)c >> 3 & 31) % ({} - {offset})",
        ty.bits + 1
    );
    Case::exact(
        expression.replace("FIELD", &field),
        &[ty; 3],
        ty,
        move |x| {
            reference(ty, ty.integer(x[0]), ty.integer(x[1]), ty.integer(x[2])).map(|n| n as u64)
        },
    )
}

#[test]
fn scalars_of_every_type() {
    let of_type = |ty| {
        FUNCTIONS
            .iter()
            .map(move |&(expression, reference)| case(ty, expression, reference))
    };
    check(&INTEGERS.into_iter().flat_map(of_type).collect::<Vec<_>>());
}

#[test]
fn vectors_shift_compare_and_select_by_their_own_rules() {
    let vector_rules: [(&str, Reference); 3] = [
        ("a >> b", |ty, a, b, _| Some(a >> (b as u32 % ty.bits))),
        ("a < b", |_, a, b, _| Some(-i128::from(a < b))),
        ("select(a, b, c)", |_, a, b, c| {
            Some(if c < 0 { b } else { a })
        }),
    ];
    let signed = INTEGERS.into_iter().filter(|ty| ty.is_signed());
    let of_type = |(ty, lanes)| {
        vector_rules.map(|(expression, reference)| Case {
            lanes,
            ..case(ty, expression, reference)
        })
    };
    check(
        &signed
            .zip([16, 8, 4, 2])
            .flat_map(of_type)
            .collect::<Vec<_>>(),
    );
}

#[test]
fn upsampling_joins_two_halves() {
    let upsample = |position: usize| {
        let (high, low, wide) = (
            INTEGERS[position],
            INTEGERS[position | 1],
            INTEGERS[position + 2],
        );
        Case::exact("upsample(a, b)", &[high, low], wide, move |x| {
            Some(x[0] << low.bits | x[1])
        })
    };
    check(&(0..6).map(upsample).collect::<Vec<_>>());
}

#[test]
fn dot_products_mind_each_operands_sign() {
    let built = Built::new(
        "kernel void k(global int *o, uint x, uint y) {
             o[0] = dot(as_uchar4(x), as_uchar4(y));
             o[1] = dot(as_char4(x), as_char4(y));
             o[2] = dot(as_uchar4(x), as_char4(y));
             o[3] = dot_4x8packed_su_int(x, y);
             o[4] = dot_4x8packed_us_int(x, y);
             o[5] = dot_acc_sat(as_char4(x), as_uchar4(y), INT_MIN + 1);
             o[6] = dot_acc_sat_4x8packed_uu_uint(x, y, UINT_MAX - 1);
             o[7] = dot_acc_sat_4x8packed_ss_int(x, y, 1000);
         }",
    );
    let operands = [value([0xffu8, 2, 0, 1]), value([0xfeu8, 3, 9, 0])];
    let expected = [
        255 * 254 + 6,
        2 + 6,
        -510 + 6,
        -254 + 6,
        -510 + 6,
        i32::MIN,
        -1,
        1008,
    ];
    built.expect("k", Range::linear(1, 1), &operands, &expected);
}
