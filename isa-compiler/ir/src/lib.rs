//! The SSA IR, its checkers and its passes.
