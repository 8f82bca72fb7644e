//! The machine IR as text, for dumps.

use std::fmt::{Display, Formatter, Result};

use super::{Function, Kind, Var};

impl Function {
    fn name(&self, var: Var) -> String {
        match self.vars.kind(var) {
            Kind::Register(file) => format!("{file:?}{}", var.number()),
            Kind::Slot => format!("slot{}", var.number()),
            Kind::Constant(bits) => format!("{bits:#x}"),
            Kind::Bank(offset) => format!("c[{offset:#x}]"),
        }
    }

    fn names(&self, vars: &[Var]) -> String {
        let names: Vec<_> = vars.iter().map(|&var| self.name(var)).collect();
        names.join(", ")
    }
}

impl Display for Function {
    fn fmt(&self, out: &mut Formatter) -> Result {
        for (index, block) in self.blocks.iter().enumerate() {
            let note = if block.divergent { ", divergent" } else { "" };
            writeln!(
                out,
                "block {index}: from {:?} to {:?}{note}",
                block.preds, block.succs
            )?;
            for phi in &block.phis {
                writeln!(
                    out,
                    "    {} = phi {}",
                    self.name(phi.dst),
                    self.names(&phi.args)
                )?;
            }
            for inst in &block.insts {
                let text = inst.instruction().to_string();
                let mnemonic = text
                    .split_whitespace()
                    .find(|word| !word.starts_with('@'))
                    .unwrap_or_default();
                let writes = self.names(&self.vars.writes(inst));
                let reads = self.names(&self.vars.reads(inst));
                writeln!(
                    out,
                    "    {:<60} {text}",
                    format!("{writes} = {mnemonic} {reads}")
                )?;
            }
        }
        Ok(())
    }
}
