//! The text form. `;` starts a comment.
//!
//! ```text
//! local 64 align 4
//! kernel scale {
//!   arg 176 align 16 restrict
//! b0:
//!   p:global = load.align8 176:bank
//!   i:i32 = id.local.0
//!   offset:i64 = mulwide.unsigned i, 4:i32
//!   q:global = ptradd p, offset
//!   store.align4 q, 1.5:f32
//!   return
//! }
//! ```

mod mnemonics;
mod parse;
mod print;

pub use parse::parse;
