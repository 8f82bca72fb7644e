//! Statements that always end.

use super::generator::Generator;
use super::scope::{Cells, Piece};
use super::types::{INT, Kind};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Next,
    Break,
    Continue,
    Goto(usize),
}

pub type Statement = Piece<Flow>;

impl Flow {
    /// How a loop ends if its body ends like this, unless it goes on.
    fn leaves_loop(self) -> Option<Flow> {
        match self {
            Flow::Next | Flow::Continue => None,
            Flow::Break => Some(Flow::Next),
            Flow::Goto(_) => Some(self),
        }
    }
}

pub fn action(text: String, run: impl Fn(&mut Cells) + 'static) -> Statement {
    Piece::new(text, move |cells| {
        run(cells);
        Flow::Next
    })
}

fn run_all(statements: &[Statement], cells: &mut Cells) -> Flow {
    statements
        .iter()
        .map(|statement| (statement.run)(cells))
        .find(|&flow| flow != Flow::Next)
        .unwrap_or(Flow::Next)
}

impl Generator {
    /// A block with a label at its end.
    pub fn block(&mut self, depth: u32) -> Statement {
        let label = self.reserve(1);
        self.scope.labels.push(label);
        let statements: Vec<_> = (0..self.rng.u32(1..3 + depth))
            .map(|_| self.statement(depth))
            .collect();
        self.scope.labels.pop();
        let text: String = statements
            .iter()
            .map(|statement| statement.text.as_str())
            .collect();
        Piece::new(
            format!("{{\n{text}end{label}:;\n}}\n"),
            move |cells| match run_all(&statements, cells) {
                Flow::Goto(target) if target == label => Flow::Next,
                flow => flow,
            },
        )
    }

    fn statement(&mut self, depth: u32) -> Statement {
        match self.rng.u32(..if depth == 0 { 11 } else { 22 }) {
            8 => self.copy_structure(),
            9 if !self.helpers.is_empty() => self.call(),
            10 => self.leave(),
            11..14 => self.conditional(depth - 1),
            14..19 => self.counted_loop(depth - 1),
            19 | 20 => self.switch(depth - 1),
            21 => self.loop_with_two_entries(),
            _ => self.assignment(),
        }
    }

    fn assignment(&mut self) -> Statement {
        let variable = self.pick(&self.scope.variables.clone());
        let (whole, depth) = (variable.ty, self.rng.u32(1..4));
        let mut place = self.place(variable, 2);
        let lane = (whole.lanes > 1 && self.one_in(3)).then(|| self.rng.usize(..whole.lanes));
        let ty = whole.with_lanes(if lane.is_some() { 1 } else { whole.lanes });
        place.text.extend(lane.map(|lane| format!(".s{lane:x}")));
        let value = self.expression(ty, depth);
        let operator = match ty.kind {
            Kind::Unsigned => self.pick(&["=", "^=", "+="]),
            Kind::Signed => self.pick(&["=", "^=", "^="]),
            Kind::Float => "=",
        };
        action(
            format!("{} {operator} {};\n", place.text, value.text),
            move |cells| {
                let (first, values) = ((place.run)(cells) + lane.unwrap_or(0), (value.run)(cells));
                for (cell, value) in cells[first..].iter_mut().zip(values) {
                    *cell = match operator {
                        "^=" => *cell ^ value,
                        "+=" => ty.wrap(*cell + value),
                        _ => value,
                    };
                }
            },
        )
    }

    fn copy_structure(&mut self) -> Statement {
        let structures = self.scope.structures.clone();
        let ((to_name, to), (from_name, from), size) = (
            self.pick(&structures),
            self.pick(&structures),
            self.structure_cells(),
        );
        action(format!("{to_name} = {from_name};\n"), move |cells| {
            cells.copy_within(from..from + size, to)
        })
    }

    fn call(&mut self) -> Statement {
        let (helper, structures, size) = (
            self.pick(&self.helpers.clone()),
            self.scope.structures.clone(),
            self.structure_cells(),
        );
        let [
            (result_name, result),
            (pointee_name, pointee),
            (copied_name, copied),
        ] = [(); 3].map(|()| self.pick(&structures));
        let argument = self.expression(helper.argument.ty, 1);
        let text = format!(
            "{result_name} = {}(&{pointee_name}, {copied_name}, {});\n",
            helper.name, argument.text
        );
        action(text, move |cells| {
            let values = (argument.run)(cells);
            cells[helper.argument.cell..][..values.len()].copy_from_slice(&values);
            cells[helper.pointer] = pointee as i128;
            cells.copy_within(copied..copied + size, helper.copy);
            (helper.body.run)(cells);
            cells.copy_within(helper.copy..helper.copy + size, result);
        })
    }

    fn leave(&mut self) -> Statement {
        let label = self.pick(&self.scope.labels.clone());
        let (text, flow) = match self.rng.u32(..3) {
            0 if !self.scope.counters.is_empty() => ("break".into(), Flow::Break),
            1 if !self.scope.counters.is_empty() => ("continue".into(), Flow::Continue),
            _ => (format!("goto end{label}"), Flow::Goto(label)),
        };
        let condition = self.condition(1);
        Piece::new(format!("if {} {text};\n", condition.text), move |cells| {
            if (condition.run)(cells) {
                flow
            } else {
                Flow::Next
            }
        })
    }

    fn conditional(&mut self, depth: u32) -> Statement {
        let (condition, yes, no) = (
            self.condition(2),
            self.block(depth),
            self.rng.bool().then(|| self.block(0)),
        );
        let otherwise = no
            .as_ref()
            .map_or(String::new(), |no| format!("else {}", no.text));
        Piece::new(
            format!("if {} {}{otherwise}", condition.text, yes.text),
            move |cells| {
                let taken = if (condition.run)(cells) {
                    Some(&yes)
                } else {
                    no.as_ref()
                };
                taken.map_or(Flow::Next, |block| (block.run)(cells))
            },
        )
    }

    fn switch(&mut self, depth: u32) -> Statement {
        let value = self.small(8, 2);
        let mut cases: Vec<_> = (0..8).map(Some).chain([None]).collect();
        self.rng.shuffle(&mut cases);
        cases.truncate(self.rng.usize(2..7));
        let mut text = format!("switch ({}) {{\n", value.text);
        let mut arms = Vec::new();
        for case in &cases {
            let (block, breaks) = (
                self.block(depth.min(1) / cases.len() as u32),
                !self.one_in(3),
            );
            let label = case.map_or("default".into(), |case| format!("case {case}"));
            text += &format!(
                "{label}: {}{}",
                block.text,
                if breaks { "break;\n" } else { "" }
            );
            arms.extend([
                block,
                Piece::new(
                    String::new(),
                    move |_| if breaks { Flow::Break } else { Flow::Next },
                ),
            ]);
        }
        Piece::new(text + "}\n", move |cells| {
            let start = [Some((value.run)(cells)), None]
                .iter()
                .find_map(|wanted| cases.iter().position(|case| case == wanted));
            match start.map_or(Flow::Next, |start| run_all(&arms[2 * start..], cells)) {
                Flow::Break => Flow::Next,
                flow => flow,
            }
        })
    }

    fn counter(&mut self) -> (String, usize) {
        let cell = self.reserve(1);
        let ty = self.pick(&["int", "int", "uint", "long", "size_t", "uchar"]);
        self.scope.declarations += &format!("{ty} i{cell};\n");
        self.scope.counters.push((format!("(int)i{cell}"), cell));
        (format!("i{cell}"), cell)
    }

    fn counted_loop(&mut self, depth: u32) -> Statement {
        // A bound that is read in each iteration may change, but stays below 16.
        let (start, step) = (self.rng.i128(0..2), self.pick(&[1, 1, 2]));
        let bound = self.small(
            if self.scope.counters.is_empty() {
                16
            } else {
                4
            },
            1,
        );
        let (name, cell) = self.counter();
        let body = self.block(depth);
        self.scope.counters.pop();
        let hint = self.pick(&[
            "",
            "",
            "",
            "#pragma unroll\n",
            "#pragma unroll 1\n",
            "#pragma unroll 2\n",
        ]);
        let tests_first = !self.one_in(4);
        let text = match tests_first {
            true => format!(
                "{hint}for ({name} = {start}; {name} < {}; {name} += {step}) {}",
                bound.text, body.text
            ),
            false => format!(
                "{name} = {start};\n{hint}do {}while (({name} += {step}) < {});\n",
                body.text, bound.text
            ),
        };
        Piece::new(text, move |cells| {
            cells[cell] = start;
            while !tests_first && cells[cell] == start || cells[cell] < (bound.run)(cells) {
                if let Some(flow) = (body.run)(cells).leaves_loop() {
                    return flow;
                }
                cells[cell] += step;
            }
            Flow::Next
        })
    }

    fn loop_with_two_entries(&mut self) -> Statement {
        let selector = self.expression(INT, 1);
        let (name, cell) = self.counter();
        let halves = [self.block(0), self.block(0)];
        self.scope.counters.pop();
        let text = format!(
            "{name} = 0;\nif ({} & 1) goto middle{cell};\ndo {{\n{}middle{cell}: {}}} while (++{name} < 3);\n",
            selector.text, halves[0].text, halves[1].text
        );
        Piece::new(text, move |cells| {
            let first_half = (selector.run)(cells)[0] as usize & 1;
            let iteration = |i| {
                cells[cell] = i;
                run_all(&halves[if i == 0 { first_half } else { 0 }..], cells).leaves_loop()
            };
            (0..3).find_map(iteration).unwrap_or(Flow::Next)
        })
    }
}
