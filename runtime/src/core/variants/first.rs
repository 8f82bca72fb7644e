//! The variants that a kernel gets unmeasured, as soon as a launch fills the GPU.
//!
//! They assume only what programs seldom change, and what can only shorten the code.

use isa_compiler::Assumptions;

use super::shape::Shape;

/// The second assumes what the first launch shares with one that the first variant did not suit.
pub const MAX_FIRST_BUILDS: usize = 2;
/// A smaller launch leaves SMs idle, and would not repay the wait for the compiler.
pub const LEAST_WORK_ITEMS: usize = 1 << 14;

pub struct FirstVariants<Code>(Vec<(Assumptions, Option<Code>)>);

impl<Code> Default for FirstVariants<Code> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<Code: Clone> FirstVariants<Code> {
    pub fn choose(
        &mut self,
        shape: &Shape,
        build: impl FnOnce(&Assumptions) -> Option<Code>,
    ) -> Option<Code> {
        if let Some((_, code)) = self.0.iter().find(|(assumed, _)| shape.meets(assumed)) {
            return code.clone();
        }
        if self.0.len() == MAX_FIRST_BUILDS || shape.work_items() < LEAST_WORK_ITEMS as f64 {
            return None;
        }
        let last = self.0.last().map(|(assumed, _)| assumed.clone());
        let mut assumptions = last.unwrap_or_else(|| shape.lasting_assumptions());
        shape.narrow(&mut assumptions);
        let code = build(&assumptions);
        self.0.push((assumptions, code.clone()));
        code
    }
}
