//! A compiled program as C sees it. Each structure starts with the header's fields, and goes on
//! with the allocations that those point to.

use std::ffi::{CString, c_char};
use std::ptr::null;

use isa_abi::{ArgKind, ImageDescriptor};
use isa_compiler::Error;

use crate::Slice;

#[repr(C)]
pub struct Argument {
    pub name: *const c_char,
    pub kind: u32,
    pub offset: u32,
    pub size: u32,
    pub local_alignment: u32,
}

#[repr(C)]
pub struct Kernel {
    pub name: *const c_char,
    pub code: Slice<u8>,
    pub arguments: Slice<Argument>,
    pub registers: u32,
    pub barriers: u32,
    pub shared_bytes: u32,
    pub private_bytes: u32,
    pub bank_bytes: u32,
    pub max_group_size: u32,
    pub required_group_size: [u32; 3],
    pub required_sub_groups: u32,
    pub prints: u32,
    argument_list: Vec<Argument>,
}

#[repr(C)]
pub struct Program {
    pub error: *const c_char,
    pub kernels: Slice<*const Kernel>,
    pub data: Slice<u8>,
    pub relocations: Slice<usize>,
    pub(crate) compiled: isa_abi::Program,
    kernel_list: Vec<Kernel>,
    kernel_pointers: Vec<*const Kernel>,
    texts: Texts,
}

#[derive(Default)]
struct Texts(Vec<CString>);

impl Texts {
    fn keep(&mut self, text: &str) -> *const c_char {
        (self.0).push(CString::new(text.replace('\0', "")).unwrap_or_default());
        self.0[self.0.len() - 1].as_ptr()
    }
}

impl Program {
    pub(crate) fn describing(outcome: Result<isa_abi::Program, Error>) -> Self {
        let mut texts = Texts::default();
        let (compiled, error) = match outcome {
            Ok(compiled) => (compiled, null()),
            Err(error) => (isa_abi::Program::default(), texts.keep(&error.to_string())),
        };
        let kernels = compiled.kernels.iter();
        let kernel_list = Vec::from_iter(kernels.map(|it| Kernel::describing(it, &mut texts)));
        let kernel_pointers = Vec::from_iter(kernel_list.iter().map(std::ptr::from_ref));
        Self {
            error,
            kernels: Slice::of(&kernel_pointers),
            data: Slice::of(&compiled.data.bytes),
            relocations: Slice::of(&compiled.data.relocations),
            compiled,
            kernel_list,
            kernel_pointers,
            texts,
        }
    }
}

impl Kernel {
    fn describing(kernel: &isa_abi::Kernel, texts: &mut Texts) -> Self {
        let arguments = kernel.args.iter();
        let argument_list = Vec::from_iter(arguments.map(|it| Argument::describing(it, texts)));
        let code = &kernel.code;
        Self {
            name: texts.keep(&kernel.name),
            code: Slice::of(&code.bytes),
            arguments: Slice::of(&argument_list),
            registers: code.registers,
            barriers: code.barriers,
            shared_bytes: code.local_bytes,
            private_bytes: code.private_bytes,
            bank_bytes: kernel.bank_bytes,
            max_group_size: code.max_group_size(),
            required_group_size: kernel.required_group_size.unwrap_or_default(),
            required_sub_groups: kernel.required_sub_groups.unwrap_or_default(),
            prints: kernel.prints.into(),
            argument_list,
        }
    }
}

impl Argument {
    fn describing(argument: &isa_abi::Arg, texts: &mut Texts) -> Self {
        let (kind, size, local_alignment) = match argument.kind {
            ArgKind::Global => (0, 8, 0),
            ArgKind::Constant => (1, 8, 0),
            ArgKind::Local { align } => (2, 4, align),
            ArgKind::Value { size } => (3, size, 0),
            ArgKind::Image { .. } => (4, size_of::<ImageDescriptor>() as u32, 0),
            ArgKind::Sampler => (5, 4, 0),
        };
        Self {
            name: texts.keep(&argument.name),
            kind,
            offset: argument.offset,
            size,
            local_alignment,
        }
    }
}
