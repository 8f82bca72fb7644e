//! Expressions without side effects or undefined behaviour.

use super::generator::Generator;
use super::scope::{ELEMENTS, Piece, Variable};
use super::types::{INT, Kind, Number, Type, real, scalars};

pub type Expression = Piece<Vec<Number>>;

fn lanewise<const N: usize>(
    text: String,
    operands: [Expression; N],
    apply: impl Fn([Number; N]) -> Number + 'static,
) -> Expression {
    Piece::new(text, move |cells| {
        let values = operands.each_ref().map(|operand| (operand.run)(cells));
        (0..values[0].len())
            .map(|lane| apply(values.each_ref().map(|value| value[lane])))
            .collect()
    })
}

impl Generator {
    pub fn any_type(&mut self) -> Type {
        let index = self.rng.usize(..self.scope.variables.len());
        self.scope.variables[index].ty
    }

    /// An element of a variable, and its first cell.
    pub fn place(&mut self, variable: Variable, depth: u32) -> Piece<usize> {
        let Variable {
            name,
            ty,
            is_array,
            cell,
            pointer,
        } = variable;
        let index = self.small(ELEMENTS as i128, depth);
        let text = if is_array {
            format!("{name}[{}]", index.text)
        } else {
            name
        };
        Piece::new(text, move |cells| {
            let element = if is_array {
                (index.run)(cells) as usize
            } else {
                0
            };
            cell + element * ty.lanes + pointer.map_or(0, |pointer| cells[pointer] as usize)
        })
    }

    /// An `int` below `limit`, which is a power of two.
    pub fn small(&mut self, limit: i128, depth: u32) -> Piece<Number> {
        let constant = self.rng.i128(0..limit);
        match self.rng.u32(..3) {
            0 | 1 if !self.scope.counters.is_empty() => {
                let (name, cell) = self.pick(&self.scope.counters.clone());
                Piece::new(format!("({name} + {constant}) % {limit}"), move |cells| {
                    (cells[cell] + constant) % limit
                })
            }
            2 if depth > 0 => {
                let (any, half, step) = (self.expression(INT, depth - 1), limit / 2, constant / 2);
                Piece::new(
                    format!("({} & {}) + {step}", any.text, half - 1),
                    move |cells| ((any.run)(cells)[0] & (half - 1)) + step,
                )
            }
            _ => Piece::new(constant.to_string(), move |_| constant),
        }
    }

    pub fn condition(&mut self, depth: u32) -> Piece<bool> {
        if depth > 0 && self.one_in(3) {
            let (a, b, is_and) = (
                self.condition(depth - 1),
                self.condition(depth - 1),
                self.rng.bool(),
            );
            let text = format!(
                "({} {} !{})",
                a.text,
                if is_and { "&&" } else { "||" },
                b.text
            );
            return Piece::new(text, move |cells| {
                if (a.run)(cells) == is_and {
                    !(b.run)(cells)
                } else {
                    !is_and
                }
            });
        }
        let ty = self.pick(&scalars());
        let (a, b, operator) = (
            self.expression(ty, depth),
            self.expression(ty, 0),
            self.pick(&["<", "<", ">=", ">=", "!="]),
        );
        Piece::new(
            format!("({} {operator} {})", a.text, b.text),
            move |cells| {
                let (a, b) = ((a.run)(cells)[0], (b.run)(cells)[0]);
                match operator {
                    "<" => ty.is_less(a, b),
                    ">=" => ty.is_less(b, a) || ty.is_equal(a, b),
                    _ => !ty.is_equal(a, b),
                }
            },
        )
    }

    pub fn expression(&mut self, ty: Type, depth: u32) -> Expression {
        let Some(depth) = depth.checked_sub(1) else {
            return self.leaf(ty, 0);
        };
        match self.rng.u32(..12) {
            0 | 1 => self.leaf(ty, depth + 1),
            2 | 3 => {
                let from = self.pick(&scalars()).with_lanes(ty.lanes);
                let value = self.expression(from, depth);
                converted(value, from, ty)
            }
            4 => {
                let (condition, yes, no) = (
                    self.condition(depth),
                    self.expression(ty, depth),
                    self.expression(ty, depth),
                );
                let text = format!("(({ty})({} ? {} : {}))", condition.text, yes.text, no.text);
                Piece::new(text, move |cells| {
                    if (condition.run)(cells) {
                        (yes.run)(cells)
                    } else {
                        (no.run)(cells)
                    }
                })
            }
            _ if ty.is_float() => self.float(ty, depth),
            _ => self.integer(ty, depth),
        }
    }

    fn leaf(&mut self, ty: Type, depth: u32) -> Expression {
        if self.one_in(4) {
            return self.constant(ty);
        }
        let variables = self.scope.variables.clone();
        let same: Vec<_> = variables
            .iter()
            .filter(|variable| variable.ty == ty)
            .cloned()
            .collect();
        let variable = if same.is_empty() || self.one_in(4) {
            self.pick(&variables)
        } else {
            self.pick(&same)
        };
        let from = variable.ty;
        let place = self.place(variable, depth);
        let lanes: Vec<_> = (0..ty.lanes)
            .map(|lane| {
                if from == ty {
                    lane
                } else {
                    self.rng.usize(..from.lanes)
                }
            })
            .collect();
        let swizzle: String = lanes.iter().map(|lane| format!("{lane:x}")).collect();
        let text = match from.lanes {
            _ if from == ty => place.text.clone(),
            1 => format!("(({})({}))", from.with_lanes(ty.lanes), place.text),
            _ => format!("{}.s{swizzle}", place.text),
        };
        let value = Piece::new(text, move |cells| {
            let first = (place.run)(cells);
            lanes.iter().map(|lane| cells[first + lane]).collect()
        });
        converted(value, from.with_lanes(ty.lanes), ty)
    }

    fn constant(&mut self, ty: Type) -> Expression {
        let mut lane = || {
            if ty.is_float() {
                let value = self.pick(&[0.0, 1.0, -1.0, 0.5, 3.0, -7.25, 1024.0, 0.1]);
                return (format!("({}){value:?}", ty.with_lanes(1)), ty.round(value));
            }
            let power = 1 << self.rng.u32(..ty.bits);
            let choices = [
                power,
                power - 1,
                -power,
                self.rng.i128(-3..12),
                self.rng.i128(-3..12),
                self.rng.i128(..),
            ];
            let value = ty.wrap(self.pick(&choices));
            (
                format!("({}){:#x}UL", ty.with_lanes(1), value as u64),
                value,
            )
        };
        let (texts, values): (Vec<_>, Vec<_>) = (0..ty.lanes).map(|_| lane()).unzip();
        Piece::new(format!("(({ty})({}))", texts.join(", ")), move |_| {
            values.clone()
        })
    }

    fn integer(&mut self, ty: Type, depth: u32) -> Expression {
        let operands = [self.expression(ty, depth), self.expression(ty, depth / 2)];
        let [a, b] = operands.each_ref().map(|operand| operand.text.clone());
        let (unsigned, bits, (least, greatest)) = (
            ty.with_kind(Kind::Unsigned),
            i128::from(ty.bits),
            ty.limits(),
        );
        // Narrow scalars are promoted to `int`, in which a product could overflow.
        let wrapping = |operator| match ty.lanes {
            1 if ty.bits < 64 => format!("(({ty})((uint){a} {operator} (uint){b}))"),
            _ => format!("as_{ty}(as_{unsigned}({a}) {operator} as_{unsigned}({b}))"),
        };
        let plain = |operator| format!("(({ty})({a} {operator} {b}))");
        let call = |name| format!("{name}({a}, {b})");
        // Neither 0 nor -1.
        let divided = |operator| format!("(({ty})({a} {operator} (({b} | ({ty})2) & ({ty})~4)))");
        let shift =
            move |count: i128| count & (if ty.lanes == 1 { bits.max(32) } else { bits } - 1);
        let (text, apply): (String, Box<dyn Fn(i128, i128) -> i128>) = match self.rng.u32(..19) {
            0 | 1 => (wrapping("+"), Box::new(|a, b| a + b)),
            2 => (wrapping("-"), Box::new(|a, b| a - b)),
            3 => (wrapping("*"), Box::new(i128::wrapping_mul)),
            4 => (wrapping("<<"), Box::new(move |a, b| a << shift(b))),
            5 => (plain(">>"), Box::new(move |a, b| a >> shift(b))),
            6 => (plain("&"), Box::new(|a, b| a & b)),
            7 => (plain("|"), Box::new(|a, b| a | b)),
            8 => (plain("^ ~"), Box::new(|a, b| a ^ !b)),
            9 if ty.lanes < 4 => (divided("/"), Box::new(|a, b| a / ((b | 2) & !4))),
            10 if ty.lanes < 4 => (divided("%"), Box::new(|a, b| a % ((b | 2) & !4))),
            11 => (call("min"), Box::new(i128::min)),
            12 => (call("max"), Box::new(i128::max)),
            13 => (
                call("add_sat"),
                Box::new(move |a, b| (a + b).clamp(least, greatest)),
            ),
            14 => (
                call("mul_hi"),
                Box::new(move |a, b| a.wrapping_mul(b) >> bits),
            ),
            15 => (
                call("rotate"),
                Box::new(move |a, b| {
                    a << (b & (bits - 1)) | unsigned.wrap(a) >> (bits - (b & (bits - 1)))
                }),
            ),
            16 => (
                format!("clz({a})"),
                Box::new(move |a, _| i128::from(unsigned.wrap(a).leading_zeros()) - (128 - bits)),
            ),
            17 => (
                format!("popcount({a})"),
                Box::new(move |a, _| unsigned.wrap(a).count_ones().into()),
            ),
            _ => (
                format!("convert_{ty}({a} < {b})"),
                Box::new(move |a, b| i128::from(a < b) * if ty.lanes == 1 { 1 } else { -1 }),
            ),
        };
        lanewise(text, operands, move |[a, b]| ty.wrap(apply(a, b)))
    }

    fn float(&mut self, ty: Type, depth: u32) -> Expression {
        let operands = [
            self.expression(ty, depth),
            self.expression(ty, depth),
            self.expression(ty, 0),
        ];
        let [a, b, c] = operands.each_ref().map(|operand| operand.text.clone());
        let (text, apply): (String, fn([f64; 3]) -> f64) = match self.rng.u32(..9) {
            0 => (format!("({a} - {b})"), |[a, b, _]| a - b),
            1 | 2 => (format!("({a} * {b})"), |[a, b, _]| a * b),
            3 if ty.bits == 64 => (format!("fma({a}, {b}, {c})"), |[a, b, c]| a.mul_add(b, c)),
            3 => (format!("fma({a}, {b}, {c})"), |[a, b, c]| {
                (a as f32).mul_add(b as f32, c as f32).into()
            }),
            4 if ty.bits == 64 && ty.lanes < 4 => (format!("({a} / {b})"), |[a, b, _]| a / b),
            5 if ty.bits == 64 && ty.lanes < 4 => {
                (format!("sqrt(fabs({a}))"), |[a, ..]| a.abs().sqrt())
            }
            6 => (format!("floor(-{a})"), |[a, ..]| (-a).floor()),
            _ => (format!("({a} + {b})"), |[a, b, _]| a + b),
        };
        lanewise(text, operands, move |values| {
            ty.round(apply(values.map(real)))
        })
    }
}

fn converted(value: Expression, from: Type, to: Type) -> Expression {
    let text = match (from.is_float(), to.is_float()) {
        _ if from == to => return value,
        (true, false) => format!("convert_{to}_sat({})", value.text),
        _ if to.lanes == 1 => format!("(({to}){})", value.text),
        _ => format!("convert_{to}({})", value.text),
    };
    lanewise(text, [value], move |[number]| to.convert(from, number))
}
