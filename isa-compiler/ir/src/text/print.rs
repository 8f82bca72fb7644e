//! From a module to the text form.

use std::fmt::{self, Display, Formatter};

use super::mnemonics::{FLAGS, mnemonic, type_name};
use crate::*;

impl Display for Type {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        out.write_str(&type_name(*self))
    }
}

impl Display for Op {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        out.write_str(&mnemonic(*self))
    }
}

impl Display for Module {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        for local in &self.locals {
            writeln!(out, "local {} align {}", local.size, local.align)?;
        }
        for line in self.data.bytes.chunks(32) {
            writeln!(
                out,
                "data {}",
                joined(line, " ", |byte| format!("{byte:02x}"))
            )?;
        }
        for offset in &self.data.relocations {
            writeln!(out, "relocation {offset}")?;
        }
        self.functions.iter().try_for_each(|f| f.fmt(out))
    }
}

impl Display for Function {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let kind = if self.kernel.is_some() {
            "kernel"
        } else {
            "function"
        };
        let name = self.name.replace(|c: char| !c.is_alphanumeric(), "_");
        writeln!(
            out,
            "{kind} {name}{} {{",
            joined(&self.results, "", |ty| format!(" {ty}"))
        )?;
        if let Some(kernel) = &self.kernel {
            if let Some([x, y, z]) = kernel.required_group_size {
                writeln!(out, "  group {x} {y} {z}")?;
            }
            if kernel.has_partial_groups {
                writeln!(out, "  partial")?;
            }
            for arg in &kernel.pointer_args {
                let restrict = if arg.restrict { " restrict" } else { "" };
                writeln!(out, "  arg {} align {}{restrict}", arg.offset, arg.align)?;
            }
        }
        for slot in &self.slots {
            writeln!(out, "  slot {} align {}", slot.size, slot.align)?;
        }
        for block in self.block_ids() {
            let unroll = match self[block].unroll {
                Unroll::Auto => String::new(),
                Unroll::Never => " unroll never".into(),
                Unroll::Full => " unroll full".into(),
                Unroll::Count(count) => format!(" unroll {count}"),
            };
            writeln!(
                out,
                "b{}{}:{unroll}",
                block.0,
                bracketed(self.definitions(&self[block].params))
            )?;
            for inst in self.insts(block) {
                writeln!(out, "  {}", self.show(inst))?;
            }
            writeln!(out, "  {}", self.show_terminator(&self[block].terminator))?;
        }
        writeln!(out, "}}")
    }
}

impl Function {
    /// One instruction in the text form.
    pub fn show(&self, inst: &Inst) -> String {
        let mut text = format!("{} {}", inst.op, self.show_values(&inst.args))
            .trim_end()
            .to_owned();
        for (_, name) in FLAGS.iter().filter(|(flag, _)| inst.flags.contains(*flag)) {
            text = format!("{text} {name}");
        }
        if inst.results.is_empty() {
            text
        } else {
            format!("{} = {text}", self.definitions(&inst.results))
        }
    }

    pub(crate) fn show_terminator(&self, terminator: &Terminator) -> String {
        let edges = joined(terminator.edges(), ", ", |edge| {
            format!(
                "b{}{}",
                edge.target.0,
                bracketed(self.show_values(&edge.args))
            )
        });
        let operands = self.show_values(terminator.operands());
        match terminator {
            Terminator::Jump(_) => format!("jump {edges}"),
            Terminator::Branch(..) => format!("branch {operands}, {edges}"),
            Terminator::Switch(_, cases, _) => format!(
                "switch {operands} ({}) {edges}",
                joined(cases, ", ", u64::to_string)
            ),
            Terminator::Return(_) => format!("return {operands}").trim_end().to_owned(),
            Terminator::Unreachable => "unreachable".into(),
        }
    }

    fn definitions(&self, values: &[Value]) -> String {
        joined(values, ", ", |&value| {
            format!("v{}:{}", value.0, self.ty(value))
        })
    }

    fn show_values(&self, values: &[Value]) -> String {
        joined(values, ", ", |&value| {
            match (self.def(value), self.ty(value)) {
                (Def::Undef, ty) => format!("undef:{ty}"),
                (Def::Const(bits), ty) => format!("{}:{ty}", constant(ty, bits)),
                _ => format!("v{}", value.0),
            }
        })
    }
}

fn constant(ty: Type, bits: u64) -> String {
    let float = eval::float_value(ty, bits);
    match ty {
        Type::I1 => bits.to_string(),
        Type::F16 | Type::F32 if float.is_finite() => format!("{:?}", float as f32),
        Type::F64 if float.is_finite() => format!("{float:?}"),
        _ if !ty.is_float() && ty.signed(bits).unsigned_abs() <= 0xffff => {
            ty.signed(bits).to_string()
        }
        _ => format!("{bits:#x}"),
    }
}

fn joined<T>(items: &[T], separator: &str, show: impl Fn(&T) -> String) -> String {
    items.iter().map(show).collect::<Vec<_>>().join(separator)
}

fn bracketed(list: String) -> String {
    if list.is_empty() {
        list
    } else {
        format!("({list})")
    }
}
