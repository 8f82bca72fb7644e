//! Calls of the built-in functions whose results are exact.

use super::Generator;
use super::types::{INT, Kind, Type};

/// One overload of a built-in function, which the host must then define.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Overload {
    pub name: String,
    pub result: Type,
    pub parameters: Vec<Type>,
}

const ON_INTEGERS: &[(&str, usize)] = &[
    ("clz", 1),
    ("ctz", 1),
    ("popcount", 1),
    ("min", 2),
    ("max", 2),
    ("add_sat", 2),
    ("sub_sat", 2),
    ("hadd", 2),
    ("rhadd", 2),
    ("mul_hi", 2),
    ("rotate", 2),
    ("mad_sat", 3),
    ("bitselect", 3),
];
const ON_FLOATS: &[(&str, usize)] = &[
    ("fabs", 1),
    ("floor", 1),
    ("ceil", 1),
    ("trunc", 1),
    ("rint", 1),
    ("round", 1),
    ("fma", 3),
    ("fma", 3),
];

impl Generator {
    pub(super) fn call(&mut self, name: &str, result: Type, arguments: &[(Type, &str)]) -> String {
        let (parameters, texts): (_, Vec<_>) = arguments.iter().copied().unzip();
        self.overloads.insert(Overload {
            name: name.into(),
            result,
            parameters,
        });
        format!("{name}({})", texts.join(", "))
    }

    /// A call on new expressions, of which only the first is deep.
    fn call_on(&mut self, name: &str, result: Type, parameters: &[Type], depth: u32) -> String {
        let depths = (0..).map(|index| depth >> index);
        let texts = Vec::from_iter(
            parameters
                .iter()
                .zip(depths)
                .map(|(&ty, depth)| self.expression(ty, depth)),
        );
        let arguments = parameters
            .iter()
            .copied()
            .zip(texts.iter().map(String::as_str));
        self.call(name, result, &Vec::from_iter(arguments))
    }

    pub(super) fn integer_function(&mut self, ty: Type, depth: u32) -> String {
        let unsigned = ty.with_kind(Kind::Unsigned);
        match self.rng.u32(..16) {
            0 => format!("as_{ty}({})", self.call_on("abs", unsigned, &[ty], depth)),
            1 => format!(
                "as_{ty}({})",
                self.call_on("abs_diff", unsigned, &[ty; 2], depth)
            ),
            2 if ty.bits > 8 => {
                let halves = [ty, unsigned].map(|whole| Type {
                    bits: ty.bits / 2,
                    ..whole
                });
                self.call_on("upsample", ty, &halves, depth)
            }
            3 if ty.bits == 32 => {
                let [a, b] =
                    [depth, 0].map(|depth| format!("({} >> 17)", self.expression(ty, depth)));
                self.call("mul24", ty, &[(ty, &a), (ty, &b)])
            }
            4 => self.call_on("select", ty, &[ty, ty, unsigned], depth),
            _ => {
                let (name, count) = self.pick(ON_INTEGERS);
                self.call_on(name, ty, &[ty; 3][..count], depth)
            }
        }
    }

    pub(super) fn float_function(&mut self, ty: Type, depth: u32) -> String {
        match self.rng.u32(..10) {
            // The sum hides which of two zeros was chosen.
            0 | 1 => {
                let name = self.pick(&["fmin", "fmax"]);
                format!("({} + ({ty})0)", self.call_on(name, ty, &[ty; 2], depth))
            }
            2 if ty.bits > 16 && ty.lanes < 4 => self.call_on("sqrt", ty, &[ty], depth),
            // A NaN's sign is not defined, so the sign comes from an integer.
            3 => {
                let signed = ty.with_kind(Kind::Signed);
                let (size, sign) = (self.expression(ty, depth), self.expression(signed, 0));
                self.call(
                    "copysign",
                    ty,
                    &[(ty, &size), (ty, &format!("as_{ty}({sign})"))],
                )
            }
            4 => self.call_on("select", ty, &[ty, ty, ty.with_kind(Kind::Signed)], depth),
            _ => {
                let (name, count) = self.pick(ON_FLOATS);
                self.call_on(name, ty, &[ty; 3][..count], depth)
            }
        }
    }

    pub(super) fn test_function(&mut self, depth: u32) -> String {
        let ty = self.any_type();
        if ty.is_float() {
            let name = self.pick(&["isnan", "isinf", "isfinite"]);
            return self.call_on(name, INT, &[ty.with_lanes(1)], depth);
        }
        let name = self.pick(&["any", "all"]);
        self.call_on(name, INT, &[ty.with_kind(Kind::Signed)], depth)
    }

    pub(super) fn shuffle(&mut self, ty: Type, depth: u32) -> String {
        let source = ty.with_lanes(self.pick(&[2, 4]));
        self.call_on(
            "shuffle",
            ty,
            &[source, ty.with_kind(Kind::Unsigned)],
            depth,
        )
    }

    pub(super) fn converted(&mut self, value: String, from: Type, to: Type) -> String {
        if from == to {
            return value;
        }
        let saturates = !to.is_float() && (from.is_float() || self.one_in(6));
        let rounding = match (from.is_float() || to.is_float()) && self.one_in(4) {
            true => self.pick(&["_rte", "_rtz", "_rtp", "_rtn"]),
            false => "",
        };
        if to.lanes == 1 && !saturates && rounding.is_empty() {
            return format!("(({to}){value})");
        }
        let name = format!(
            "convert_{to}{}{rounding}",
            if saturates { "_sat" } else { "" }
        );
        self.call(&name, to, &[(from, &value)])
    }

    /// An exchange among work-items, all of which must reach it.
    pub(super) fn collective(&mut self, ty: Type) -> String {
        let (value, uint) = (self.expression(ty, 1), INT.with_kind(Kind::Unsigned));
        // Every sub-group has a multiple of eight work-items.
        let lane = format!("{}u", self.rng.u32(..8));
        let (name, second) = match self.rng.u32(..8) {
            0 => ("sub_group_broadcast".into(), Some(lane)),
            1 => ("sub_group_shuffle_xor".into(), Some(lane)),
            2 => (
                "sub_group_shuffle".into(),
                Some(format!("({} % 8)", self.expression(uint, 1))),
            ),
            _ => {
                let group = self.pick(&["sub_group", "sub_group", "work_group"]);
                let shape = self.pick(&["reduce", "reduce", "scan_inclusive", "scan_exclusive"]);
                // A signed sum could overflow.
                let operations =
                    &["min", "max", "add"][..2 + usize::from(ty.kind == Kind::Unsigned)];
                (format!("{group}_{shape}_{}", self.pick(operations)), None)
            }
        };
        match second {
            Some(second) => self.call(&name, ty, &[(ty, &value), (uint, &second)]),
            None => self.call(&name, ty, &[(ty, &value)]),
        }
    }
}
