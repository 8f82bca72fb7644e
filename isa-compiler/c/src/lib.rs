//! The functions of `include/katydid_compiler.h`, which says what each requires of its caller.

mod description;

use std::ffi::c_void;

use isa_abi::{ImageDescriptor, ImageFormat};
use isa_compiler::{DebugOptions, Error, MathOptions, Module, Options};

pub use description::{Argument, Kernel, Program};

const KNOWN_FLAGS: u32 = 0xff;

/// A pointer and a count, as two neighbouring fields in C.
#[repr(C)]
pub struct Slice<T> {
    first: *const T,
    count: usize,
}

#[repr(C)]
pub struct Constant {
    pub id: u32,
    pub value: Slice<u8>,
}

#[repr(C)]
pub struct Source {
    pub spirv: Slice<u8>,
    pub constants: Slice<Constant>,
}

// SAFETY: it is a shared borrow.
unsafe impl<T: Sync> Sync for Slice<T> {}

impl<T> Slice<T> {
    fn of(items: &[T]) -> Self {
        let (first, count) = (items.as_ptr(), items.len());
        Self { first, count }
    }

    /// Only for those that a caller has passed.
    fn get(&self) -> &[T] {
        if self.first.is_null() {
            return &[];
        }
        // SAFETY: the caller keeps `count` items there until the call returns.
        unsafe { std::slice::from_raw_parts(self.first, self.count) }
    }
}

impl Source {
    fn read(&self) -> Result<Module, Error> {
        let mut module = Module::parse(self.spirv.get())?;
        for constant in self.constants.get() {
            module.specialize(constant.id, constant.value.get())?;
        }
        Ok(module)
    }
}

fn compile(
    sources: &[Source],
    flags: u32,
    libclc: Option<&Slice<u8>>,
) -> Result<isa_abi::Program, Error> {
    if flags & !KNOWN_FLAGS != 0 {
        return Err(Error::Unsupported(format!(
            "flag {:#x}",
            flags & !KNOWN_FLAGS
        )));
    }
    let has = |bit: u32| flags & 1 << bit != 0;
    let library = || {
        let spirv = libclc.ok_or("katydid_compile was not given libclc")?;
        Module::parse(spirv.get()).map_err(|error| format!("libclc: {error}"))
    };
    let options = Options {
        library: Some(&library),
        math: MathOptions {
            denorms_are_zero: has(0),
            mad_enable: has(1),
            no_signed_zeros: has(2),
            finite_math_only: has(3),
            unsafe_math_optimizations: has(4),
            fp32_correctly_rounded_divide_sqrt: has(5),
        },
        uniform_groups: has(6),
        debug: DebugOptions {
            no_optimization: has(7),
            ..DebugOptions::default()
        },
    };
    let modules: Vec<_> = sources.iter().map(Source::read).collect::<Result<_, _>>()?;
    isa_compiler::compile(&Vec::from_iter(&modules), &options)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn katydid_compile(
    first: *const Source,
    count: usize,
    flags: u32,
    libclc: Option<&Slice<u8>>,
) -> Box<Program> {
    let sources = Slice { first, count };
    let outcome = isa_compiler::isolated(|| compile(sources.get(), flags, libclc));
    Box::new(Program::describing(outcome))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn katydid_program_free(program: Option<Box<Program>>) {
    drop(program);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn katydid_set_image_format(
    image: *mut ImageDescriptor,
    order: u32,
    channel_type: u32,
) -> u32 {
    ImageFormat::new(order, channel_type).map_or(0, |format| {
        // SAFETY: the caller passes an image, whose other fields need no values yet.
        unsafe { (*image).format = format };
        format.texel_bytes.into()
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn katydid_format_printf(
    program: &Program,
    data_address: u64,
    records: Slice<u8>,
    text: *mut c_void,
    room: usize,
) -> usize {
    let whole = isa_compiler::format_printf(&program.compiled, data_address, records.get());
    // SAFETY: the caller has `room` bytes at `text`, and any pointer will do for none.
    unsafe { text.copy_from(whole.as_ptr().cast(), whole.len().min(room)) };
    whole.len()
}
