//! Expressions without side effects or undefined behaviour. Each has exactly the type that is
//! asked for, and needs no parentheses around it.

use super::Generator;
use super::scope::{Index, Variable};
use super::types::{INT, Kind, Type};

impl Generator {
    pub(super) fn any_type(&mut self) -> Type {
        self.variable(|_| true).expect("a scope has variables").ty
    }

    pub(super) fn variable(&mut self, fits: impl Fn(&Variable) -> bool) -> Option<Variable> {
        let fitting = Vec::from_iter(self.scope.variables.iter().filter(|each| fits(each)));
        self.rng.choice(fitting).cloned()
    }

    /// The variable, or one of its elements.
    pub(super) fn place(&mut self, variable: &Variable, depth: u32) -> String {
        match variable.length {
            Some(length) => format!("{}[{}]", variable.name, self.index(length, depth)),
            None => variable.name.clone(),
        }
    }

    /// An integer from 0 to below `limit`.
    pub(super) fn index(&mut self, limit: u32, depth: u32) -> String {
        let constant = self.rng.u32(..limit);
        match self.rng.u32(..8) {
            0..4 => self.linear_index(limit),
            4 if let Some(counter) = self.scope.counters.last() => {
                format!("(({} + {constant}) % {limit})", counter.text)
            }
            5 | 6 if depth > 0 => {
                let (any, mask) = (
                    self.expression(INT, depth - 1),
                    (1 << (limit - constant).ilog2()) - 1,
                );
                format!("(({any} & {mask}) + {constant})")
            }
            _ => constant.to_string(),
        }
    }

    /// A sum of multiples of counters and ids, which is what the loop and address passes look for.
    pub(super) fn linear_index(&mut self, mut room: u32) -> String {
        let fixed = self.rng.choice(&self.scope.fixed_indices);
        let candidates = Vec::from_iter(self.scope.counters.iter().rev().chain(fixed).cloned());
        let mut terms = Vec::new();
        for Index { text, limit } in candidates {
            let factor = self.pick(&[1, 1, 1, 1, 2, 3, 4, 8, 40]);
            let factor = factor.min((room - 1) / (limit - 1).max(1));
            if factor > 0 && !self.one_in(5) {
                room -= factor * (limit - 1);
                terms.push(if factor == 1 {
                    text
                } else {
                    format!("{text} * {factor}")
                });
            }
        }
        terms.push(self.rng.u32(..room.min(16)).to_string());
        format!("({})", terms.join(" + "))
    }

    pub(super) fn condition(&mut self, depth: u32) -> String {
        match self.rng.u32(..12) {
            0..4 if depth > 0 => {
                let (a, b) = (self.condition(depth - 1), self.condition(depth - 1));
                format!(
                    "({a} {}{b})",
                    self.pick(&["&& !", "|| !", "&& ", "|| ", "& ", "^ "])
                )
            }
            4 => format!("({})", self.test_function(depth)),
            5 | 6 => {
                let (a, b) = (self.index(64, depth), self.index(32, 0));
                format!("({a} {} {b})", self.comparison())
            }
            _ => {
                let ty = self.any_type().with_lanes(1);
                self.compare(ty, depth)
            }
        }
    }

    fn comparison(&mut self) -> &'static str {
        self.pick(&["<", "<", ">=", ">=", ">", "<=", "!=", "=="])
    }

    fn compare(&mut self, ty: Type, depth: u32) -> String {
        let (a, b) = (self.expression(ty, depth), self.expression(ty, 0));
        format!("({a} {} {b})", self.comparison())
    }

    pub(super) fn expression(&mut self, ty: Type, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else {
            return self.leaf(ty, 0);
        };
        match self.rng.u32(..26) {
            0..4 => self.leaf(ty, depth + 1),
            4..8 => {
                let from = Type::random_scalar(&mut self.rng).with_lanes(ty.lanes);
                let value = self.expression(from, depth);
                self.converted(value, from, ty)
            }
            8 | 9 => {
                let condition = match ty.lanes > 1 && self.rng.bool() {
                    true => self.compare(ty, depth),
                    false => self.condition(depth),
                };
                let (yes, no) = (self.expression(ty, depth), self.expression(ty, depth));
                format!("(({ty})({condition} ? {yes} : {no}))")
            }
            10 | 11 if ty.lanes > 1 => self.vector(ty, depth),
            10 if let Some((name, result, parameters)) =
                self.rng.choice(&self.functions).cloned() =>
            {
                let arguments = parameters
                    .map(|ty| self.expression(ty, depth / 2))
                    .join(", ");
                let lane = if result.lanes > 1 { ".x" } else { "" };
                self.converted(
                    format!("{name}({arguments}){lane}"),
                    result.with_lanes(1),
                    ty,
                )
            }
            12..17 if ty.is_float() => self.float_function(ty, depth),
            12..17 => self.integer_function(ty, depth),
            _ if ty.is_float() => self.float(ty, depth),
            _ => self.integer(ty, depth),
        }
    }

    fn leaf(&mut self, ty: Type, depth: u32) -> String {
        if self.one_in(5) {
            return self.constant(ty);
        }
        if ty.lanes == 1 && self.one_in(12) {
            return format!("(({ty}){})", self.linear_index(128));
        }
        let same = self
            .variable(|variable| variable.ty == ty)
            .filter(|_| !self.one_in(4));
        let variable = same
            .or_else(|| self.variable(|_| true))
            .expect("a scope has variables");
        let (from, place) = (variable.ty, self.place(&variable, depth));
        let gathered = from.with_lanes(ty.lanes);
        let value = match from.lanes {
            _ if from == gathered => place,
            1 => format!("(({gathered})({place}))"),
            lanes => {
                let swizzle = (0..ty.lanes).map(|_| format!("{:x}", self.rng.usize(..lanes)));
                format!("{place}.s{}", String::from_iter(swizzle))
            }
        };
        self.converted(value, gathered, ty)
    }

    pub(super) fn constant(&mut self, ty: Type) -> String {
        let count = if self.one_in(3) { 1 } else { ty.lanes };
        let mut lane = |_| {
            let value = if ty.is_float() {
                format!(
                    "{:?}",
                    self.pick(&[0.0, -0.0, 1.0, -1.0, 0.5, 2.0, 3.0, -7.25, 1024.0, 0.1])
                )
            } else {
                let (power, small) = (1i64 << self.rng.u32(..ty.bits), self.rng.i64(-3..12));
                let choices = [
                    power,
                    power.wrapping_sub(1),
                    power.wrapping_neg(),
                    small,
                    small,
                    self.rng.i64(..),
                ];
                format!("{:#x}UL", self.pick(&choices))
            };
            format!("({}){value}", ty.with_lanes(1))
        };
        format!(
            "(({ty})({}))",
            Vec::from_iter((0..count).map(&mut lane)).join(", ")
        )
    }

    fn vector(&mut self, ty: Type, depth: u32) -> String {
        let row = self.variable(|each| each.ty == ty.with_lanes(1) && each.is_addressable);
        match self.rng.u32(..4) {
            0 if let Some(Variable {
                name,
                length: Some(length),
                ..
            }) = row
                && length >= ty.lanes as u32 =>
            {
                let start = self.index(length + 1 - ty.lanes as u32, depth);
                self.vector_accesses.insert(ty);
                format!("vload{}(0, {name} + {start})", ty.lanes)
            }
            1 if matches!(ty.lanes, 2 | 4) => self.shuffle(ty, depth),
            2 if matches!(ty.lanes, 2 | 4) => {
                let whole = self.expression(ty.with_lanes(2 * ty.lanes), depth / 2);
                format!("({whole}.{})", self.pick(&["lo", "hi", "even", "odd"]))
            }
            _ => {
                let parts = [ty.lanes / 2, ty.lanes.div_ceil(2)];
                let parts = parts.map(|lanes| self.expression(ty.with_lanes(lanes), depth));
                format!("(({ty})({}))", parts.join(", "))
            }
        }
    }

    fn integer(&mut self, ty: Type, depth: u32) -> String {
        let (unsigned, choice) = (ty.with_kind(Kind::Unsigned), self.rng.u32(..19));
        match choice {
            0 => {
                let compared = self.any_type().with_lanes(ty.lanes);
                let truth = self.compare(compared, depth);
                return self.converted(truth, compared.truth(), ty);
            }
            1 if ty.lanes != 3 => {
                let bits = self.pick(&[8, 16, 32, 64]);
                let lanes = ty.bytes() * 8 / bits as usize;
                if (1..=8).contains(&lanes) {
                    return format!(
                        "as_{ty}({})",
                        self.expression(
                            Type {
                                bits,
                                lanes,
                                ..unsigned
                            },
                            depth
                        )
                    );
                }
            }
            _ => {}
        }
        let (a, b) = (self.expression(ty, depth), self.expression(ty, depth / 2));
        // Narrow scalars are promoted to `int`, in which a product could overflow.
        let wrapping = |operator| match ty.lanes {
            _ if ty == unsigned && ty.bits >= 32 => format!("({a} {operator} {b})"),
            1 if ty.bits < 64 => format!("(({ty})((uint){a} {operator} (uint){b}))"),
            _ => format!("as_{ty}(as_{unsigned}({a}) {operator} as_{unsigned}({b}))"),
        };
        let plain = |operator| format!("(({ty})({a} {operator} {b}))");
        match choice {
            2..4 => wrapping("-"),
            4..6 => wrapping("*"),
            6 => wrapping("<<"),
            7 => plain(">>"),
            8 => plain("&"),
            9 => plain("|"),
            10 => plain(self.pick(&["^", "^ ~"])),
            // The divisor is neither 0 nor -1.
            11 | 12 if ty.lanes < 4 => {
                format!(
                    "(({ty})({a} {} (({b} | ({ty})2) & ({ty})~4)))",
                    self.pick(&["/", "%"])
                )
            }
            13 => {
                let divisor = self.pick(&[2, 3, 4, 5, 7, 10, 16, 60, 64, 127, -2, -7, -8]);
                format!("(({ty})({a} {} ({ty})({divisor})))", self.pick(&["/", "%"]))
            }
            // Signed, which promises the compiler that it does not overflow.
            14 | 15 if ty.lanes == 1 && ty.bits >= 32 => {
                let (narrow, wide) = (
                    Type::scalar(Kind::Signed, ty.bits / 2),
                    ty.with_kind(Kind::Signed),
                );
                format!(
                    "(({ty})(({wide})({narrow}){a} {} ({narrow}){b}))",
                    self.pick(&["+", "-", "*"])
                )
            }
            16 => {
                let [left, right] = [(); 2].map(|()| self.rng.u32(..ty.bits));
                format!(
                    "as_{ty}(({unsigned})(as_{unsigned}({a}) >> {right} | as_{unsigned}({b}) << {left}))"
                )
            }
            _ => wrapping("+"),
        }
    }

    fn float(&mut self, ty: Type, depth: u32) -> String {
        let (a, b) = (self.expression(ty, depth), self.expression(ty, depth));
        match self.rng.u32(..10) {
            0 | 1 => format!("({a} - {b})"),
            2..5 => format!("({a} * {b})"),
            5 if ty.bits > 16 && ty.lanes < 4 => format!("({a} / {b})"),
            6 => format!("(-{a} + {b})"),
            _ => format!("({a} + {b})"),
        }
    }
}
