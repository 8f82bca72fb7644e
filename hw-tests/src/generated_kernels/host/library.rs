//! The host's definitions of built-in functions, straight from the specification's words.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::generated_kernels::generator::{Kind, Overload, Type, generate};

/// Defines what the kernels of these seeds call. All overloads would take too long to compile.
pub fn source(seeds: Range<u64>) -> String {
    let (mut overloads, mut vector_accesses) = (BTreeSet::new(), BTreeSet::new());
    for kernel in seeds.map(generate) {
        overloads.extend(kernel.overloads);
        vector_accesses.extend(kernel.vector_accesses);
    }
    let mut text = String::from(include_str!("library.cl"));
    let accesses = |ty: &Type| format!("VECTOR_ACCESSES({}, {})\n", ty.with_lanes(1), ty.lanes);
    text.extend(vector_accesses.iter().map(accesses));
    text.extend(overloads.iter().map(definition));
    text
}

fn definition(overload: &Overload) -> String {
    let Overload {
        name,
        result,
        parameters,
    } = overload;
    let lane = |name: &str, ty: Type| format!("{name}{}", if ty.lanes > 1 { "[i]" } else { "" });
    let named = || {
        parameters
            .iter()
            .copied()
            .zip([("A", "a"), ("B", "b"), ("C", "c")])
    };
    let list = Vec::from_iter(named().map(|(ty, (whole, _))| format!("{ty} {whole}"))).join(", ");
    let lanes = String::from_iter(named().map(|(ty, (whole, part))| {
        let wide = if ty.is_float() { "double" } else { "number" };
        format!("{wide} {part} = {}; ", lane(whole, ty))
    }));
    let (first, own) = (parameters[0], lane("r", *result));
    let each =
        |count: usize, body: String| format!("for (int i = 0; i < {count}; i++) {{ {body} }}");
    let body = match name.as_str() {
        "any" => format!("r = 0; {}", each(first.lanes, lanes + "r |= a < 0;")),
        "all" => format!("r = 1; {}", each(first.lanes, lanes + "r &= a < 0;")),
        "shuffle" => each(result.lanes, format!("r[i] = A[B[i] % {}];", first.lanes)),
        _ => each(
            result.lanes,
            format!("{lanes}{own} = {};", lane_value(overload)),
        ),
    };
    format!("BUILT_IN {result} {name}({list}) {{ {result} r; {body} return r; }}\n")
}

/// One lane of the result, from the lanes `a`, `b` and `c`.
fn lane_value(
    Overload {
        name,
        result,
        parameters,
    }: &Overload,
) -> String {
    let bits = result.bits;
    let limits = match result.kind {
        Kind::Signed => format!("-((number)1 << {0}), ((number)1 << {0}) - 1", bits - 1),
        _ => format!("0, ((number)1 << {bits}) - 1"),
    };
    if name.starts_with("convert_") {
        return conversion(name, parameters[0], result.with_lanes(1), &limits);
    }
    match name.as_str() {
        "abs" => "a < 0 ? -a : a".into(),
        "abs_diff" => "a < b ? b - a : a - b".into(),
        "add_sat" => format!("saturate(a + b, {limits})"),
        "sub_sat" => format!("saturate(a - b, {limits})"),
        "mad_sat" => format!("multiply_add(a, b, c, {limits})"),
        "hadd" => "(a + b) >> 1".into(),
        "rhadd" => "(a + b + 1) >> 1".into(),
        "min" => "a < b ? a : b".into(),
        "max" => "a > b ? a : b".into(),
        "mul24" => "a * b".into(),
        "mul_hi" => format!("a * b >> {bits}"),
        "upsample" => format!("a << {} | b", bits / 2),
        "rotate" => format!(
            "a << (b & {0}) | unsigned_of(a, {bits}) >> ({bits} - (b & {0}))",
            bits - 1
        ),
        "popcount" => format!("ones(unsigned_of(a, {bits}))"),
        "clz" => format!("{bits} - length_of(unsigned_of(a, {bits}))"),
        "ctz" => format!("ones(unsigned_of(~a & (a - 1), {bits}))"),
        "bitselect" => "a & ~c | b & c".into(),
        "select" if result.lanes == 1 => "c ? b : a".into(),
        "select" => format!("c >> {} & 1 ? b : a", bits - 1),
        "isnan" | "isinf" | "isfinite" => format!("__builtin_{name}(a) != 0"),
        "fma" if bits == 32 => "__builtin_fmaf(a, b, c)".into(),
        "sub_group_broadcast" | "sub_group_shuffle" => "take(a, b)".into(),
        "sub_group_shuffle_xor" => "take(a, host_id() % SUB_GROUP_SIZE ^ b)".into(),
        _ if name.contains("_group_") => collective(name, &limits),
        "copysign" => format!(
            "as_{}(B{}) < 0 ? -__builtin_fabs(a) : __builtin_fabs(a)",
            Type::scalar(Kind::Signed, bits),
            if result.lanes > 1 { "[i]" } else { "" }
        ),
        // Double precision is wide enough that rounding again changes nothing.
        _ => format!(
            "__builtin_{name}({})",
            ["a", "b", "c"][..parameters.len()].join(", ")
        ),
    }
}

fn conversion(name: &str, from: Type, to: Type, limits: &str) -> String {
    let rounding = name.rsplit_once("_rt").map(|(_, letter)| letter);
    if to.is_float() {
        let direction = match rounding {
            Some("p") => 1,
            Some("n") => -1,
            Some("z") => 0,
            _ => return nearest(from, to),
        };
        let (nearest, integer) = (nearest(from, to), to.with_kind(Kind::Unsigned));
        let step = format!("correction(excess((double){nearest}, a), a < 0, {direction})");
        return format!("as_{to}(({integer})(as_{integer}({nearest}) + {step}))");
    }
    let function = match rounding {
        Some("p") => "ceil",
        Some("n") => "floor",
        Some("e") => "rint",
        _ => "trunc",
    };
    match (from.is_float(), name.contains("_sat")) {
        (true, _) => format!("saturate_real(__builtin_{function}(a), {limits})"),
        (false, true) => format!("saturate(a, {limits})"),
        (false, false) => "a".into(),
    }
}

fn nearest(from: Type, to: Type) -> String {
    match from.is_float() {
        true => format!("(({to})a)"),
        false => format!("(({to})({})a)", from.with_lanes(1)),
    }
}

fn collective(name: &str, limits: &str) -> String {
    let size = if name.starts_with("sub") {
        "SUB_GROUP_SIZE"
    } else {
        "MAX_GROUP_SIZE"
    };
    let end = match () {
        () if name.contains("inclusive") => "host_id() + 1",
        () if name.contains("exclusive") => "host_id()",
        () => "host_size()",
    };
    let operation = name[name.len() - 3..].to_uppercase();
    format!("fold(a, {size}, {end}, {operation}, {limits})")
}
