//! The kernel function: its variables in every address space, and its phases between barriers.

use super::scope::{ELEMENTS, Index, STREAM_ELEMENTS, Variable};
use super::types::{INT, Kind, LONG, Type, UINT, ULONG};
use super::{COUNT_LIMIT, Generator};

const BARRIER: &str = "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);\n";
const ATOMICS: &[&str] = &[
    "atomic_add",
    "atomic_sub",
    "atomic_xor",
    "atomic_or",
    "atomic_min",
    "atomic_max",
];

/// What comes before and after the phases.
#[derive(Default)]
struct Frame {
    start: String,
    end: String,
    /// Arrays with a row for each work-item, which the others read between barriers.
    shared: Vec<(String, Type)>,
}

impl Generator {
    pub(super) fn kernel(&mut self, name: &str) -> String {
        let mut frame = Frame::default();
        self.read_only_variables(&mut frame);
        self.private_variables(&mut frame);
        self.shared_variables(&mut frame);
        let phases = String::from_iter((0..self.rng.u32(1..3)).map(|_| self.phase(&frame)));
        let [width, height] = self.shape;
        let size = format!("__attribute__((reqd_work_group_size({width}, {height}, 1)))\n");
        let again = if self.is_aliased {
            ", global char *again"
        } else {
            ""
        };
        let row = if height > 1 {
            " + get_local_id(1) * get_local_size(0)"
        } else {
            ""
        };
        let (size, restrict) = (self.pick(&["", &size]), self.pick(&["", "restrict "]));
        format!(
            "{size}kernel void {name}(global char *out, global const char *{restrict}in, int count, ulong wide{again}) {{\n\
             int me = get_local_id(0){row};\n{}{}{BARRIER}{phases}{BARRIER}{}}}\n",
            self.scope.declarations, frame.start, frame.end
        )
    }

    /// A pointer to a new array of results, which start as random numbers.
    fn results(&mut self, name: &str, ty: Type, length: usize) -> String {
        format!(
            "((global {ty} *)(out + {}))",
            self.output.add(name, ty, length, &mut self.rng)
        )
    }

    /// Gives a variable its first value from memory, and its last value to memory.
    fn observe(
        &mut self,
        Variable {
            name, ty, length, ..
        }: &Variable,
        frame: &mut Frame,
    ) {
        let results = self.results(name, *ty, self.group_size() * length.unwrap_or(1) as usize);
        let (each, own, home) = match length {
            None => (String::new(), name.clone(), format!("{results}[me]")),
            Some(length) => (
                format!("for (int k = 0; k < {length}; k++) "),
                format!("{name}[k]"),
                format!("{results}[me * {length} + k]"),
            ),
        };
        frame.start += &format!("{each}{own} = {home};\n");
        frame.end += &format!("{each}{home} = {own};\n");
    }

    fn read_only_variables(&mut self, frame: &mut Frame) {
        let [width, height] = self.shape.map(|size| size as u32);
        let indices = [
            ("me", width * height),
            ("get_global_id(0)", width),
            ("get_local_id(1)", height),
            ("count", COUNT_LIMIT),
            ("count", COUNT_LIMIT),
        ];
        self.scope.fixed_indices = indices
            .map(|(text, limit)| Index {
                text: text.into(),
                limit,
            })
            .into();
        let mut variables = vec![
            Variable::new("wide", ULONG, None),
            Variable::new("count", INT, None),
        ];
        for _ in 0..self.rng.u32(1..3) {
            let (name, ty) = (self.new_name("stream"), self.element_type());
            let offset = self
                .input
                .add(&name, ty, STREAM_ELEMENTS as usize, &mut self.rng);
            frame.start +=
                &format!("global const {ty} *{name} = (global const {ty} *)(in + {offset});\n");
            variables.push(Variable::new(name, ty, Some(STREAM_ELEMENTS)));
        }
        self.scope
            .variables
            .extend(variables.into_iter().map(Variable::read_only));
        self.scope.variables.extend(self.table.clone());
    }

    fn private_variables(&mut self, frame: &mut Frame) {
        self.scope.declarations += "Record first, second;\n";
        let mut observed = [self.fields_of("first."), self.fields_of("second.")].concat();
        self.scope.structures = vec!["first".into(), "second".into()];
        for _ in 0..self.rng.u32(3..7) {
            let variable = self.new_variable();
            if variable.length.is_none() && self.one_in(16) {
                self.scope.declarations += "volatile ";
            }
            self.scope.declarations += &variable.declaration();
            observed.push(variable);
        }
        if self.one_in(4) {
            let views = [
                (ULONG, 2),
                (INT, 4),
                (Type::scalar(Kind::Unsigned, 16), 8),
                (Type::scalar(Kind::Signed, 8), 16),
            ];
            // A pointer to a member would not be allowed to see the others.
            let views = views.map(|(ty, length)| Variable {
                is_addressable: false,
                ..Variable::new(format!("{ty}s"), ty, Some(length))
            });
            let members = String::from_iter(views.iter().map(Variable::declaration));
            self.scope.declarations += &format!("union {{\n{members}}} overlay;\n");
            let [whole, others @ ..] = views.map(|view| view.within("overlay."));
            observed.push(whole);
            self.scope.variables.extend(others);
        }
        observed
            .iter()
            .for_each(|variable| self.observe(variable, frame));
        self.scope.variables.extend(observed);
    }

    fn shared_variables(&mut self, frame: &mut Frame) {
        let (ty, size) = (self.element_type(), self.group_size());
        self.scope.declarations += &format!("local {ty} rows[{size}][{ELEMENTS}];\n");
        let row = Variable::new("rows[me]", ty, Some(ELEMENTS));
        self.observe(&row, frame);
        self.scope.variables.push(row);
        frame.shared.push(("rows".into(), ty));

        let ty = self.element_type();
        let results = self.results("cells", ty, size * ELEMENTS as usize);
        frame.start += &format!("global {ty} (*cells)[{ELEMENTS}] = (global void *){results};\n");
        self.scope
            .variables
            .push(Variable::new("cells[me]", ty, Some(ELEMENTS)));
        frame.shared.push(("cells".into(), ty));
        if self.is_aliased {
            let results = results.replace("(out +", "(again +");
            frame.start +=
                &format!("global {ty} (*twins)[{ELEMENTS}] = (global void *){results};\n");
            let twin = Variable::new("twins[me]", ty, Some(ELEMENTS));
            self.scope.variables.push(twin);
        }

        for _ in 0..self.rng.u32(..3) {
            let Some(array) = self.variable(|each| each.is_addressable) else {
                break;
            };
            let pointer = Variable {
                name: self.new_name("pointer"),
                ..array
            };
            frame.start += &format!("{} *{} = {};\n", pointer.ty, pointer.name, array.name);
            self.scope.variables.push(pointer.clone());
            self.scope.pointers.push(pointer);
        }

        let mut tallies = self.results("tallies", UINT, ELEMENTS as usize);
        if self.one_in(3) {
            self.scope.declarations += &format!("local uint tallies[{ELEMENTS}];\n");
            frame.start += &format!("if (me < {ELEMENTS}) tallies[me] = {tallies}[me];\n");
            frame.end += &format!("if (me < {ELEMENTS}) {tallies}[me] = tallies[me];\n");
            tallies = "tallies".into();
        }
        let function = self.pick(ATOMICS);
        self.scope.tallies.push((function, tallies));
    }

    /// What each work-item does by itself, and then with the others.
    fn phase(&mut self, frame: &Frame) -> String {
        let repeats = self.one_in(6);
        let mut text = self.block(if repeats { 2 } else { 3 });
        let (received, ty) = match self.one_in(3) {
            true => {
                let ty = self.pick(&[INT, UINT, UINT, LONG, ULONG]);
                (self.collective(ty), ty)
            }
            false => {
                let (array, ty) = self.pick(&frame.shared);
                let size = self.group_size();
                let (distance, index) = (self.rng.usize(..size), self.index(ELEMENTS, 1));
                (format!("{array}[(me + {distance}) % {size}][{index}]"), ty)
            }
        };
        let target = self.target();
        let lane = |ty: Type| if ty.lanes > 1 { ".y" } else { "" };
        let value = self.converted(
            format!("received{}", lane(ty)),
            ty.with_lanes(1),
            target.ty.with_lanes(1),
        );
        let (place, operator) = (self.place(&target, 0), self.accumulation(target.ty.kind));
        text += &format!(
            "{BARRIER}{ty} received = {received};\n{BARRIER}{place}{} {operator} {value};\n",
            lane(target.ty)
        );
        let head = if repeats {
            "for (int pass = 0; pass <= count % 3; pass++) "
        } else {
            ""
        };
        format!("{head}{{\n{text}}}\n")
    }
}
