//! What a module says besides its code: links, argument information and specialisation.

use isa_abi::ArgKind;

use crate::front_end::{assemble, module_of, options};
use crate::machine::{Built, Range};

#[test]
fn modules_link_by_name() {
    let user = module_of(
        "extern constant int table[2]; int twice(int); static int own(void) { return 1; }
         kernel void k(global int *o) { *o = twice(table[1]) + own(); }",
    );
    let provider = module_of(
        "constant int table[] = {5, 20}; static int own(void) { return 2; }
         int twice(int x) { return x * own(); }",
    );
    Built::link(&[&user, &provider], &options()).expect("k", Range::linear(1, 1), &[], &[41]);
}

#[test]
fn arguments_and_attributes_are_reported_as_written() {
    let built = Built::new(
        "__attribute__((reqd_work_group_size(4, 2, 1), vec_type_hint(float4)))
         kernel void k(global const float4 *restrict in, local volatile uint *scratch, uchar3 v) {}",
    );
    let kernel = built.kernel("k");
    let described: Vec<_> = (kernel.args.iter())
        .map(|arg| {
            (
                arg.kind,
                &arg.name[..],
                &arg.type_name[..],
                [arg.is_const, arg.is_restrict, arg.is_volatile],
            )
        })
        .collect();
    let expected = [
        (ArgKind::Global, "in", "float4*", [true, true, false]),
        (
            ArgKind::Local { align: 16 },
            "scratch",
            "uint*",
            [false, false, true],
        ),
        (ArgKind::Value { size: 4 }, "v", "uchar3", [false; 3]),
    ];
    assert_eq!(described, expected);
    assert_eq!(kernel.required_group_size, Some([4, 2, 1]));
    assert_eq!(
        kernel.attributes,
        "reqd_work_group_size(4,2,1) vec_type_hint(float4)"
    );
}

#[test]
fn specialisation_reaches_types_initialisers_and_code() {
    let mut module = assemble(
        r#"OpEntryPoint Kernel %k "k" %table
           OpDecorate %n SpecId 7
           OpDecorate %flag SpecId 8
           %void = OpTypeVoid
           %bool = OpTypeBool
           %int = OpTypeInt 32 0
           %one = OpConstant %int 1
           %n = OpSpecConstant %int 2
           %flag = OpSpecConstantFalse %bool
           %square = OpSpecConstantOp %int IMul %n %n
           %chosen = OpSpecConstantOp %int Select %flag %square %one
           %row = OpTypeArray %int %square
           %row_pointer = OpTypePointer CrossWorkgroup %row
           %pointer = OpTypePointer CrossWorkgroup %int
           %table = OpVariable %pointer CrossWorkgroup %chosen
           %signature = OpTypeFunction %void %pointer
           %k = OpFunction %void None %signature
           %out = OpFunctionParameter %pointer
           %entry = OpLabel
           %rows = OpBitcast %row_pointer %out
           %second = OpPtrAccessChain %pointer %rows %one %one
           %loaded = OpLoad %int %table
           OpStore %second %loaded
           OpReturn
           OpFunctionEnd"#,
    );
    let run = |module: &_, expected: &[i32]| {
        Built::link(&[module], &options()).expect("k", Range::linear(1, 1), &[], expected)
    };
    run(&module, &[0, 0, 0, 0, 0, 1]);
    assert_eq!(
        [7, 8, 9].map(|id| module.specialization_size(id)),
        [Some(4), Some(1), None]
    );
    module.specialize(7, &3u32.to_le_bytes()).unwrap();
    module.specialize(8, &[1]).unwrap();
    run(&module, &[0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 9]);
}

#[test]
fn instructions_that_clang_never_makes() {
    let module = assemble(
        r#"OpEntryPoint Kernel %k "k" %id
           OpDecorate %id BuiltIn GlobalSize
           %void = OpTypeVoid
           %int = OpTypeInt 32 0
           %long = OpTypeInt 64 0
           %float = OpTypeFloat 32
           %sizes = OpTypeVector %long 3
           %pair = OpTypeStruct %int %int
           %quad = OpTypeVector %int 4
           %zero = OpConstant %int 0
           %three = OpConstant %int 3
           %minus_seven = OpConstant %int 4294967289
           %divisor = OpConstant %float 3
           %dividend = OpConstant %float -7
           %pointer = OpTypePointer CrossWorkgroup %quad
           %sizes_pointer = OpTypePointer Input %sizes
           %size_pointer = OpTypePointer Input %long
           %id = OpVariable %sizes_pointer Input
           %signature = OpTypeFunction %void %pointer
           %k = OpFunction %void None %signature
           %out = OpFunctionParameter %pointer
           %entry = OpLabel
           OpBranch %first
           %last = OpLabel
           %all = OpCompositeConstruct %quad %modulo %carry %width %whole
           OpStore %out %all
           OpReturn
           %first = OpLabel
           %modulo = OpSMod %int %minus_seven %three
           %sum = OpIAddCarry %pair %minus_seven %minus_seven
           %carry = OpCompositeExtract %int %sum 1
           %x = OpInBoundsAccessChain %size_pointer %id %zero
           %wide = OpLoad %long %x
           %width = OpUConvert %int %wide
           %rest = OpFMod %float %dividend %divisor
           %whole = OpConvertFToS %int %rest
           OpBranch %last
           OpFunctionEnd"#,
    );
    Built::link(&[&module], &options()).expect("k", Range::linear(1, 5), &[], &[2, 1, 5, 2]);
}
