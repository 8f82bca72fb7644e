//! Statements that always end, and whose work-items do not race.

use super::Generator;
use super::scope::{ELEMENTS, Variable};
use super::types::{Kind, UINT};

impl Generator {
    /// A block with a label at its end.
    pub(super) fn block(&mut self, depth: u32) -> String {
        let label = self.new_name("end");
        self.scope.exits.push(format!("goto {label}"));
        let statements =
            String::from_iter((0..self.rng.u32(1..3 + depth)).map(|_| self.statement(depth)));
        self.scope.exits.pop();
        format!("{{\n{statements}{label}:;\n}}\n")
    }

    fn statement(&mut self, depth: u32) -> String {
        let special = match self.rng.u32(..if depth == 0 { 17 } else { 34 }) {
            0 => self.copy_structure(),
            1 => self.call_helper(),
            2 => Some(self.leave()),
            3 => self.redirect_pointer(),
            4 => self.neighbours(),
            5 => self.atomic(),
            17..21 => Some(self.conditional(depth - 1)),
            21..28 => Some(self.counted_loop(depth - 1)),
            28 | 29 => Some(self.plain_loop()),
            30..33 => Some(self.switch(depth - 1)),
            33 => Some(self.loop_with_two_entries()),
            _ => None,
        };
        special.unwrap_or_else(|| self.assignment())
    }

    pub(super) fn target(&mut self) -> Variable {
        (self.variable(|variable| variable.is_writable)).expect("a scope has something to write")
    }

    pub(super) fn assignment(&mut self) -> String {
        let (variable, depth) = (self.target(), self.rng.u32(1..4));
        let (mut ty, mut place) = (variable.ty, self.place(&variable, 2));
        if ty.lanes > 1 && self.one_in(3) {
            let mut lanes = Vec::from_iter((0..ty.lanes).map(|lane| format!("{lane:x}")));
            self.rng.shuffle(&mut lanes);
            ty.lanes = self.pick(&[1, 1, 2]);
            place += &format!(".s{}", lanes[..ty.lanes].concat());
        }
        let operator = self.accumulation(ty.kind);
        let operator = self.pick(&["=", operator, operator]);
        format!("{place} {operator} {};\n", self.expression(ty, depth))
    }

    /// An assignment operator that loses little of the old value, and cannot overflow.
    pub(super) fn accumulation(&mut self, kind: Kind) -> &'static str {
        match kind {
            Kind::Signed => "^=",
            Kind::Unsigned => self.pick(&["^=", "+=", "-="]),
            Kind::Float => self.pick(&["+=", "-="]),
        }
    }

    /// Accesses to consecutive elements, one by one or as a vector.
    fn neighbours(&mut self) -> Option<String> {
        let row = |each: &Variable| each.ty.lanes == 1 && each.length >= Some(4);
        let to = self.variable(|each| row(each) && each.is_addressable)?;
        let (from, count) = (self.variable(row)?, self.pick(&[2, 3, 4, 4]));
        let [to_start, from_start] =
            [to.length?, from.length?].map(|length| match self.one_in(3) {
                true => self.linear_index(length + 1 - count),
                false => format!("{} * 4", self.linear_index(length / 4)),
            });
        if self.one_in(3) {
            let ty = to.ty.with_lanes(count as usize);
            self.vector_accesses.insert(ty);
            return Some(format!(
                "vstore{count}({}, 0, {} + {to_start});\n",
                self.expression(ty, 1),
                to.name
            ));
        }
        let (mut loads, mut stores) = (String::new(), String::new());
        for i in 0..count {
            let value =
                self.converted(format!("{}[{from_start} + {i}]", from.name), from.ty, to.ty);
            loads += &format!("{} t{i} = {value};\n", to.ty);
            stores += &format!("{}[{to_start} + {i}] = t{};\n", to.name, count - 1 - i);
        }
        Some(format!("{{\n{loads}{stores}}}\n"))
    }

    fn redirect_pointer(&mut self) -> Option<String> {
        let pointer = self.rng.choice(&self.scope.pointers)?.clone();
        let fits = |each: &Variable| {
            each.is_addressable && each.ty == pointer.ty && each.length >= pointer.length
        };
        let (a, b) = (self.variable(fits)?.name, self.variable(fits)?.name);
        let (ty, condition) = (pointer.ty, self.condition(1));
        Some(format!(
            "{} = {condition} ? ({ty} *){a} : ({ty} *){b};\n",
            pointer.name
        ))
    }

    fn atomic(&mut self) -> Option<String> {
        let (function, row) = self.rng.choice(&self.scope.tallies)?.clone();
        let (index, value) = (self.index(ELEMENTS, 1), self.expression(UINT, 1));
        Some(format!("{function}({row} + {index}, {value});\n"))
    }

    fn copy_structure(&mut self) -> Option<String> {
        let [to, from] = [(); 2].map(|()| self.rng.choice(&self.scope.structures));
        Some(format!("{} = {};\n", to?, from?))
    }

    fn call_helper(&mut self) -> Option<String> {
        let (name, ty) = self.rng.choice(&self.helpers)?.clone();
        let [result, pointee, copied] =
            [(); 3].map(|()| self.rng.choice(&self.scope.structures).cloned());
        let argument = self.expression(ty, 1);
        Some(format!(
            "{} = {name}(&{}, {}, {argument});\n",
            result?, pointee?, copied?
        ))
    }

    fn leave(&mut self) -> String {
        let exit = match !self.scope.counters.is_empty() && !self.one_in(3) {
            true => self.pick(&["break", "continue"]).into(),
            false => self.pick(&self.scope.exits.clone()),
        };
        format!("if {} {exit};\n", self.condition(1))
    }

    fn conditional(&mut self, depth: u32) -> String {
        let (condition, yes) = (self.condition(2), self.block(depth));
        let otherwise = self.rng.bool().then(|| format!("else {}", self.block(0)));
        format!("if {condition} {yes}{}", otherwise.unwrap_or_default())
    }

    fn switch(&mut self, depth: u32) -> String {
        let (ty, stride) = self.pick(&[
            ("int", 1i64),
            ("uchar", 1),
            ("int", -1000),
            ("long", 1 << 31),
        ]);
        let mut cases = Vec::from_iter((0..8).map(|case| format!("case {}", case * stride)));
        cases.push("default".into());
        self.rng.shuffle(&mut cases);
        cases.truncate(self.rng.usize(2..7));
        let mut text = format!("switch (({ty}){} * {stride}) {{\n", self.index(8, 2));
        for case in &cases {
            let block = self.block(depth.min(1) * u32::from(cases.len() == 2));
            text += &format!(
                "{case}: {block}{}",
                self.pick(&["break;\n", "break;\n", ""])
            );
        }
        text + "}\n"
    }
}
