//! Expanded divisions and roots against the host's arithmetic.

use fastrand::Rng;
use isa_ir::interpreter::{self, Launch, Memory};
use isa_ir::*;

const SIGNS: [Sign; 2] = [Sign::Signed, Sign::Unsigned];

/// Optimises `op`, with the second operand fixed if `constant` is given, and applies it to pairs.
fn apply(op: Op, flags: &str, ty: Type, constant: Option<u64>, pairs: &[[u64; 2]]) -> Vec<u64> {
    let second = match constant {
        _ if op == Op::FSqrt => String::new(),
        Some(bits) => format!("{bits:#x}:{ty}"),
        None => "b".into(),
    };
    let mut module = parse(&format!(
        "kernel k {{
        entry:
          base:global = load.align8 {}:bank
          i:i32 = id.group.0
          offset:i64 = mulwide.unsigned i, 16:i32
          p:global = ptradd base, offset
          q:global = ptradd p, 8:i64
          a:{ty} = load.align8 p
          b:{ty} = load.align8 q
          result:{ty} = {op} a, {second} {flags}
          store.align8 p, result
          return
        }}",
        isa_abi::ARGUMENTS_OFFSET
    ))
    .unwrap();
    optimize(
        &mut module,
        &Options {
            verify: true,
            ..Options::default()
        },
    )
    .unwrap();
    let mut memory = Memory::default();
    let address = memory.add(
        pairs
            .as_flattened()
            .iter()
            .flat_map(|bits| bits.to_le_bytes())
            .collect(),
    );
    let launch = Launch {
        arguments: address.to_le_bytes().into(),
        ..Launch::new([pairs.len() as u32, 1, 1], [1; 3])
    };
    interpreter::run(&module, &module.functions[0], &launch, &mut memory).unwrap();
    memory
        .buffer(address)
        .chunks(16)
        .map(|pair| u64::from_le_bytes(pair[..8].try_into().unwrap()))
        .collect()
}

/// Runs of equal bits, near which rounding and carries go wrong.
fn tricky_bits(rng: &mut Rng, bits: u32) -> u64 {
    let (one, other) = (1u64 << rng.u32(..bits), 1u64 << rng.u32(..bits));
    let choices = [
        one,
        one.wrapping_sub(other),
        0,
        rng.u64(..),
        rng.u64(..) >> rng.u32(..64),
    ];
    let near = choices[rng.usize(..choices.len())].wrapping_add_signed(rng.i64(-2..3));
    near & (u64::MAX >> (64 - bits))
}

fn tricky_float(rng: &mut Rng, ty: Type) -> u64 {
    let (fraction, bias) = (eval::fraction_bits(ty), eval::exponent_bias(ty) as u64);
    let exponents = [
        0,
        rng.u64(..3),
        bias + rng.u64(..3),
        bias + rng.u64(..12),
        2 * bias + 1 - rng.u64(..3),
        rng.u64(..2 * bias),
    ];
    (u64::from(rng.u32(..4) == 0) * ty.sign_bit())
        | exponents[rng.usize(..exponents.len())] << fraction
        | tricky_bits(rng, fraction)
}

fn check_integers(rng: &mut Rng, op: Op, ty: Type, constant: Option<u64>, count: usize) {
    let pair = |_| {
        let divisor = constant.unwrap_or_else(|| tricky_bits(rng, ty.bits()).max(1));
        let any = tricky_bits(rng, ty.bits());
        let near_multiple = (any / divisor * divisor).wrapping_sub(rng.u64(..2)) & ty.mask();
        [if rng.bool() { any } else { near_multiple }, divisor]
    };
    let pairs: Vec<_> = (0..count).map(pair).collect();
    for (pair, actual) in pairs.iter().zip(apply(op, "", ty, constant, &pairs)) {
        assert_eq!(
            Some(actual),
            eval::evaluate(op, ty, ty, pair),
            "{op} {ty} {pair:x?}"
        );
    }
}

#[test]
fn integer_division_is_exact() {
    let mut rng = Rng::with_seed(1);
    for ty in [Type::I8, Type::I16, Type::I32, Type::I64] {
        for op in SIGNS
            .into_iter()
            .flat_map(|sign| [Op::Div(sign), Op::Rem(sign)])
        {
            check_integers(&mut rng, op, ty, None, 800);
            for i in 0..24 {
                let divisor = if i < 8 {
                    [1, 2, 3, 7, 14, ty.sign_bit(), ty.mask(), ty.mask() - 6][i]
                } else {
                    tricky_bits(&mut rng, ty.bits()).max(1)
                };
                check_integers(&mut rng, op, ty, Some(divisor), 40);
            }
        }
    }
}

#[test]
fn precise_float_division_and_roots_are_correctly_rounded() {
    let mut rng = Rng::with_seed(2);
    for (ty, count) in [(Type::F16, 1000), (Type::F32, 2000), (Type::F64, 4000)] {
        for op in [Op::FDiv, Op::FSqrt] {
            let pairs: Vec<_> = (0..count)
                .map(|_| [(); 2].map(|()| tricky_float(&mut rng, ty)))
                .collect();
            for (pair, actual) in pairs.iter().zip(apply(op, "!precise", ty, None, &pairs)) {
                let expected = eval::evaluate(op, ty, ty, pair).unwrap();
                let are_nans = [actual, expected]
                    .iter()
                    .all(|&bits| eval::float_value(ty, bits).is_nan());
                assert!(
                    actual == expected || are_nans,
                    "{op} {ty} {pair:x?}: {actual:x}, not {expected:x}"
                );
            }
        }
    }
}

#[test]
fn fast_float_division_and_roots_are_within_two_ulp() {
    let mut rng = Rng::with_seed(3);
    let ty = Type::F32;
    let constants = [3.0f32, 1e-39, 3e38].map(|divisor| (Op::FDiv, Some(divisor.to_bits().into())));
    for (op, constant) in [(Op::FDiv, None), (Op::FSqrt, None)]
        .into_iter()
        .chain(constants)
    {
        let pairs: Vec<_> = (0..2000)
            .map(|_| {
                [
                    tricky_float(&mut rng, ty),
                    constant.unwrap_or_else(|| tricky_float(&mut rng, ty)),
                ]
            })
            .collect();
        for (pair, actual) in pairs.iter().zip(apply(op, "", ty, constant, &pairs)) {
            let expected = eval::evaluate(op, ty, ty, pair).unwrap();
            let is_close = match [actual, expected].map(|bits| eval::float_value(ty, bits).is_nan())
            {
                [false, false] => actual.abs_diff(expected) <= 2,
                [a, b] => a && b,
            };
            assert!(is_close, "{op} {pair:x?}: {actual:x}, not {expected:x}");
        }
    }
}
