//! Control flow, convergence, and what lanes and warps do together.
//!
//! Every `offset` is in bytes from the next instruction. A `cond` is a second predicate beside
//! the guard, normally true.

use super::operations;
use crate::modifier::modifier;
use crate::{ConvergenceBarrier, Pred, PredSrc, Reg, Src};

modifier! {
    SpecialReg { Zero = 0xff "SRZ", LaneId = 0x00 "SR_LANEID", VirtualId = 0x03 "SR_VIRTID",
        TidX = 0x21 "SR_TID.X", TidY = 0x22 "SR_TID.Y", TidZ = 0x23 "SR_TID.Z",
        CtaIdX = 0x25 "SR_CTAID.X", CtaIdY = 0x26 "SR_CTAID.Y", CtaIdZ = 0x27 "SR_CTAID.Z",
        SharedWindowHigh = 0x2f "SR_SWINHI", LocalHighOffset = 0x37 "SR_LMEMHIOFF",
        EqMask = 0x38 "SR_EQMASK", LtMask = 0x39 "SR_LTMASK", LeMask = 0x3a "SR_LEMASK",
        GtMask = 0x3b "SR_GTMASK", GeMask = 0x3c "SR_GEMASK",
        VirtualSmId = 0x43 "SR_VIRTUALSMID",
        ClockLow = 0x50 "SR_CLOCKLO", ClockHigh = 0x51 "SR_CLOCKHI",
        TimerLow = 0x52 "SR_GLOBALTIMERLO", TimerHigh = 0x53 "SR_GLOBALTIMERHI",
        CgaCtaId = 0x88 "SR_CgaCtaId" }

    ShuffleMode { Index = 0 ".IDX", Up = 1 ".UP", Down = 2 ".DOWN", Butterfly = 3 ".BFLY" }

    VoteMode { All = 0 ".ALL", Any = 1 ".ANY", Equal = 2 ".EQ" }

    ReduxOp { And = 0 "", Or = 1 ".OR", Xor = 2 ".XOR", Sum = 3 ".SUM", Min = 4 ".MIN",
        Max = 5 ".MAX" }

    /// The reducing modes leave their result for [`B2r`].
    BarrierMode { Sync = 0 ".SYNC", Arrive = 8 ".ARV", Count = 16 ".RED.POPC",
        All = 17 ".RED.AND", Any = 18 ".RED.OR" }

    BranchMode {
        Plain = 0 "",
        /// Taken only if all active lanes agree to.
        Uniform = 1 ".U",
        /// Taken if the lanes of `mask`, or else of the warp, are not all here.
        Divergent = 2 ".DIV",
        /// Taken if they are.
        Convergent = 3 ".CONV",
    }
}

operations! {
    /// S2R, or S2UR with a uniform `dst`.
    S2r { dst: Reg, src: SpecialReg }

    /// Reads a clock or zero with fixed latency, into a pair if `wide`.
    Cs2r { dst: Reg, src: SpecialReg, wide: bool }

    /// `lane` and `clamp` are vector registers or immediates. `clamp` has the last lane in bits
    /// 0-4 and the segment mask in bits 8-12.
    Shfl { dst: Reg, in_range: Pred, src: Reg, lane: Src, clamp: Src, mode: ShuffleMode }

    /// VOTE, or VOTEU with uniform results.
    Vote { ballot: Reg, result: Pred, src: PredSrc, mode: VoteMode }

    /// Reduces over the active lanes into a uniform register.
    Redux { dst: Reg, src: Reg, op: ReduxOp, signed: bool }

    /// The active lanes with the same value. With `all`: the active lanes if all agree, else 0.
    Match { dst: Reg, agree: Pred, src: Reg, all: bool, wide: bool }

    /// A barrier for `threads` threads, or the whole group. `vote` feeds the reducing modes.
    Bar { id: u8, threads: Option<u16>, mode: BarrierMode, vote: PredSrc }

    /// BAR.SYNC with the id in bits 0-3 of `src` and the thread count in bits 4-15.
    BarIndirect { src: Reg }

    /// Fetches a reducing barrier's count and truth.
    B2r { dst: Reg, result: Pred }

    /// Notes the active lanes in `barrier`. `offset` leads just past the matching [`Bsync`].
    Bssy { barrier: ConvergenceBarrier, offset: i64, cond: PredSrc }

    Bsync { barrier: ConvergenceBarrier, cond: PredSrc }

    /// Takes the lanes out of `barrier`.
    Break { barrier: ConvergenceBarrier, cond: PredSrc }

    /// Saves a convergence barrier's lanes, and empties it if `clear`.
    BmovFrom { dst: Reg, barrier: ConvergenceBarrier, clear: bool }

    /// Restores a convergence barrier.
    BmovTo { barrier: ConvergenceBarrier, src: Reg }

    /// Waits for the lanes of `mask`, or for all. With `collective` they run as one up to
    /// [`Endcollective`], just past which that offset leads.
    /// With `exclusive`, sets of lanes that wait with different masks leave one at a time.
    Warpsync { mask: Option<Reg>, exclusive: bool, collective: Option<i64>, cond: PredSrc }

    Endcollective {}

    /// Lets the warp's other lanes run.
    Yield { cond: PredSrc }

    /// `mask` is a uniform register, for the last two modes.
    Bra { offset: i64, cond: PredSrc, mode: BranchMode, mask: Option<Src> }

    /// Jumps to `offset` plus the pair `target`.
    Brx { target: Reg, offset: i64, cond: PredSrc }

    /// CALL.REL.NOINC: only jumps. The caller keeps the return address in registers.
    Call { offset: i64, cond: PredSrc }

    /// RET.REL.NODEC: jumps to `offset` plus the pair `target`.
    Ret { target: Reg, offset: i64, cond: PredSrc }

    /// Puts the address that `offset` leads to in a pair.
    Lepc { dst: Reg, offset: i64 }

    Exit { cond: PredSrc }

    /// BPT.TRAP.
    Trap {}

    Nop {}
}
