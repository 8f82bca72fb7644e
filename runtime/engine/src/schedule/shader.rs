//! Copies and fills within video memory as kernels, which are many times faster than a copy engine.
//!
//! The kernels are written in the compiler's IR, and compiled when the first is needed.

use std::fmt::Write;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use isa_abi::{ARGUMENTS_OFFSET, Kernel, Program};
use smallvec::SmallVec;

use super::geometry::BoxCopy;
use super::launch::Cuts;
use super::plan::{Fill, SMALL_TRANSFER_BYTES, Transfer};
use crate::{Gpu, Launch, Module, NdRange, Work};

/// The most that one load or store moves.
const WIDEST: u64 = 16;
const GROUP_ITEMS: u64 = 256;
const ELEMENTS_PER_ITEM: u64 = 4;
const LONGEST_PATTERN: usize = 128;
/// Simulated SMs are far slower than a simulated copy engine, so they get only the smaller sizes.
const MOST_SIMULATED_BYTES: u64 = 512 << 10;

/// A copy has the kernel whose index is the logarithm of its element's size.
const FILL_KERNEL: usize = WIDEST.ilog2() as usize + 1;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Arguments {
    /// Each side is an address, a row pitch and a slice pitch.
    to: [u64; 3],
    from: [u64; 3],
    /// In elements.
    width: u64,
    height: u64,
    /// A fill's pattern follows, and has this many bytes and one more.
    pattern_mask: u64,
    padding: u64,
}

/// One launch, and the few unaligned bytes at either end, which are left to the copy engine.
pub struct Shader {
    pub launch: Launch,
    pub cuts: Cuts,
    pub edges: SmallVec<[Transfer; 2]>,
    pub bytes: u64,
}

fn pays(bytes: u64, gpu: &Gpu) -> bool {
    bytes > SMALL_TRANSFER_BYTES && (bytes <= MOST_SIMULATED_BYTES || !gpu.info().simulated)
}

impl Shader {
    /// Loads the kernels if `work` could use one. No lock should be held.
    pub fn prepare(work: &Work, gpu: &Arc<Gpu>) {
        let bytes = match work {
            Work::Copy { extent, .. } => extent.iter().product(),
            Work::Fill { to, .. } => to.len,
            _ => return,
        };
        if pays(bytes, gpu) && gpu.shaders.get().is_none() {
            match load(gpu) {
                Ok(module) => _ = gpu.shaders.set(module),
                Err(error) => log::debug!("a copy engine stands in for the copy kernels: {error}"),
            }
        }
    }

    pub fn copying(whole: BoxCopy, gpu: &Gpu) -> Option<Self> {
        let module = gpu.shaders.get().filter(|_| pays(whole.bytes(), gpu))?;
        let mut copy = whole.merged();
        let (from, to) = (copy.from.address, copy.to.address);
        let mut edges = SmallVec::new();
        if let [bytes, 1, 1] = copy.extent {
            let [head, middle, tail] = aligned_split(to, bytes, alignment(from ^ to));
            let part = |(at, bytes)| BoxCopy::linear(from + at, to + at, bytes);
            edges.extend(nonempty([head, tail]).map(part).map(Transfer::Copy));
            copy = part(middle);
        }
        let [width, rows, slices] = copy.extent;
        let [from, to] = [copy.from, copy.to].map(|side| {
            let pitch = |pitch, count| if count > 1 { pitch } else { 0 };
            let (row, slice) = (pitch(side.row_pitch, rows), pitch(side.slice_pitch, slices));
            [side.address, row, slice]
        });
        let element = alignment(from.iter().chain(&to).fold(width, |all, part| all | part));
        let arguments = Arguments {
            to,
            from,
            width: width / element,
            height: rows,
            ..Zeroable::zeroed()
        };
        let launch = launch(module, element.ilog2() as usize, arguments, slices);
        Self::new(launch, edges, whole.bytes())
    }

    pub fn filling(fill: &Fill, gpu: &Gpu) -> Option<Self> {
        let module = gpu.shaders.get().filter(|_| pays(fill.bytes, gpu))?;
        // The pattern's size divides the address, so a pattern wider than an element leaves no head.
        let [head, (start, bytes), tail] = aligned_split(fill.to, fill.bytes, WIDEST);
        let edge = |(at, bytes)| Fill {
            to: fill.to + at,
            bytes,
            pattern: fill.pattern.clone(),
        };
        let period = fill.pattern.len().max(WIDEST as usize);
        let arguments = Arguments {
            to: [fill.to + start, 0, 0],
            width: bytes / WIDEST,
            height: 1,
            pattern_mask: period as u64 - 1,
            ..Zeroable::zeroed()
        };
        let mut launch = launch(module, FILL_KERNEL, arguments, 1);
        (launch.arguments).extend(fill.pattern.iter().copied().cycle().take(LONGEST_PATTERN));
        let edges = nonempty([head, tail]).map(edge).map(Transfer::Fill);
        Self::new(launch, edges.collect(), fill.bytes)
    }

    /// `None` if the box is too tall for one grid.
    fn new(launch: Launch, edges: SmallVec<[Transfer; 2]>, bytes: u64) -> Option<Self> {
        let cuts = Cuts::by_grid(&launch.range);
        (cuts.count() == 1).then_some(Self {
            launch,
            cuts,
            edges,
            bytes,
        })
    }
}

/// The widest element that divides `bits`.
fn alignment(bits: u64) -> u64 {
    1 << (bits | WIDEST).trailing_zeros()
}

/// The offset and length of a range's head, of its whole elements, and of its tail.
fn aligned_split(address: u64, bytes: u64, element: u64) -> [(u64, u64); 3] {
    let head = address.next_multiple_of(element) - address;
    let middle = (bytes - head) / element * element;
    let end = head + middle;
    [(0, head), (head, middle), (end, bytes - end)]
}

fn nonempty(parts: [(u64, u64); 2]) -> impl Iterator<Item = (u64, u64)> {
    parts.into_iter().filter(|&(_, bytes)| bytes > 0)
}

/// A group takes several rows where they are short.
fn launch(module: &Arc<Module>, kernel: usize, arguments: Arguments, slices: u64) -> Launch {
    let row_items = arguments.width.div_ceil(ELEMENTS_PER_ITEM);
    let across = row_items.next_power_of_two().min(GROUP_ITEMS);
    let down = GROUP_ITEMS / across;
    Launch {
        stopwatch: None,
        module: module.clone(),
        kernel,
        range: NdRange {
            dims: 3,
            offset: [0; 3],
            global: [
                row_items.next_multiple_of(across),
                arguments.height.next_multiple_of(down),
                slices,
            ],
            local: [across as u32, down as u32, 1],
        },
        arguments: bytemuck::bytes_of(&arguments).into(),
        local_bytes: 0,
        buffers: SmallVec::new(),
        printer: None,
    }
}

fn load(gpu: &Arc<Gpu>) -> Result<Arc<Module>, Box<dyn std::error::Error>> {
    let copies = (0..FILL_KERNEL).map(|power| copy_text(1 << power));
    let mut ir = isa_ir::parse(&String::from_iter(copies.chain([fill_text()])))?;
    isa_ir::optimize(&mut ir, &Default::default())?;
    let mut program = Program::default();
    for function in &ir.functions {
        program.kernels.push(Kernel {
            name: function.name.clone(),
            code: isa_codegen::compile(&ir, function, &Default::default())?,
            ..Kernel::default()
        });
    }
    Ok(Module::load(gpu, Arc::new(program))?)
}

macro_rules! argument {
    ($field:ident) => {
        ARGUMENTS_OFFSET as usize + std::mem::offset_of!(Arguments, $field)
    };
}

/// Leaves a work-item that has something to do with its `row`, its `slice`, and `at0` and so on:
/// the offsets of its elements, a group's width apart. One that would lie past the row's end is
/// the first again, which costs no branch.
fn prologue(name: &str, element: u64) -> String {
    let (width, height) = (argument!(width), argument!(height));
    let mut text = format!(
        "kernel {name} {{
         start:
           across:i32 = load.align4 0:bank
           down:i32 = load.align4 4:bank
           width:i64 = load.align8 {width}:bank
           height:i64 = load.align8 {height}:bank
           item_x:i32 = id.local.0
           item_y:i32 = id.local.1
           group_x:i32 = id.group.0
           group_y:i32 = id.group.1
           group_z:i32 = id.group.2
           span:i32 = mul across, {ELEMENTS_PER_ITEM}:i32
           first_column:i64 = mulwide.unsigned group_x, span
           own_column:i64 = extend.unsigned item_x
           column0:i64 = add first_column, own_column
           first_row:i64 = mulwide.unsigned group_y, down
           own_row:i64 = extend.unsigned item_y
           row:i64 = add first_row, own_row
           slice:i64 = extend.unsigned group_z
           in_row:i1 = icmp.lt.unsigned column0, width
           in_slice:i1 = icmp.lt.unsigned row, height
           inside:i1 = and in_row, in_slice
           branch inside, work, idle
         idle:
           return
         work:
           step:i64 = extend.unsigned across
           at0:i64 = mul column0, {element}:i64\n"
    );
    for n in 1..ELEMENTS_PER_ITEM {
        let before = n - 1;
        _ = write!(
            text,
            "column{n}:i64 = add column{before}, step
             fits{n}:i1 = icmp.lt.unsigned column{n}, width
             chosen{n}:i64 = select fits{n}, column{n}, column0
             at{n}:i64 = mul chosen{n}, {element}:i64\n"
        );
    }
    text
}

/// Defines `to0` or `from0` and so on: the addresses of the work-item's elements on that side.
fn addresses(side: &str, offset: usize) -> String {
    let (row_pitch, slice_pitch) = (offset + 8, offset + 16);
    let mut text = format!(
        "{side}_box:global = load.align8 {offset}:bank
         {side}_row_pitch:i64 = load.align8 {row_pitch}:bank
         {side}_slice_pitch:i64 = load.align8 {slice_pitch}:bank
         {side}_rows:i64 = mul row, {side}_row_pitch
         {side}_slices:i64 = mul slice, {side}_slice_pitch
         {side}_offset:i64 = add {side}_rows, {side}_slices
         {side}_row:global = ptradd {side}_box, {side}_offset\n"
    );
    text += &each_element(|n| format!("{side}{n}:global = ptradd {side}_row, at{n}"));
    text
}

fn each_element(line: impl Fn(u64) -> String) -> String {
    (0..ELEMENTS_PER_ITEM).map(|n| line(n) + "\n").collect()
}

/// The values that hold element `n`, with or without their types.
fn values(n: u64, element: u64, typed: bool) -> String {
    let ty = format!(":i{}", 8 * element.min(4));
    let ty = if typed { &*ty } else { "" };
    let words = (0..element.div_ceil(4)).map(|word| format!("value{n}_{word}{ty}"));
    Vec::from_iter(words).join(", ")
}

/// All the loads come first, so that they are in flight together.
fn copy_text(element: u64) -> String {
    let values = |n, typed| values(n, element, typed);
    [
        prologue(&format!("copy{element}"), element),
        addresses("from", argument!(from)),
        addresses("to", argument!(to)),
        each_element(|n| format!("{} = load.align{element} from{n}", values(n, true))),
        each_element(|n| format!("store.align{element} to{n}, {}", values(n, false))),
        "return\n}\n".into(),
    ]
    .concat()
}

/// A group's width is a multiple of every pattern, so all of a work-item's elements are alike.
fn fill_text() -> String {
    let (mask, pattern) = (
        argument!(pattern_mask),
        ARGUMENTS_OFFSET as usize + size_of::<Arguments>(),
    );
    [
        prologue("fill", WIDEST),
        addresses("to", argument!(to)),
        format!(
            "mask:i32 = load.align4 {mask}:bank
             low:i32 = trunc at0
             phase:i32 = and low, mask
             source:bank = ptradd {pattern}:bank, phase
             {} = load.align16 source\n",
            values(0, WIDEST, true)
        ),
        each_element(|n| format!("store.align16 to{n}, {}", values(0, WIDEST, false))),
        "return\n}\n".into(),
    ]
    .concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernels_move_whole_elements_and_need_no_other_memory() {
        let module = load(&Arc::new(Gpu::new(0, simulator::open(0).unwrap()))).unwrap();
        for (index, stores) in [(0, "STG.E.U8"), (3, "STG.E.64"), (4, "STG.E.128")]
            .into_iter()
            .chain([(FILL_KERNEL, "STG.E.128")])
        {
            let code = &module.program.kernels[index].code;
            let text = isa_sm90::disassemble(&code.bytes).unwrap();
            println!("{text}");
            assert_eq!(text.matches(stores).count() as u64, ELEMENTS_PER_ITEM);
            assert_eq!(code.private_bytes, 0);
            assert_eq!(code.local_bytes, isa_abi::LOCAL_RESERVED_BYTES);
        }
    }
}
