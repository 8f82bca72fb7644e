//! Small SPIR-V modules, assembled word by word so that the cases need no tool.

/// `answer` stores specialisation constant 5, which is 42 by default.
pub fn spirv() -> Vec<u8> {
    spirv_with_modes(&[])
}

pub fn spirv_with_modes(modes: &[(u32, &[u32])]) -> Vec<u8> {
    let name = [*b"answ", *b"er\0\0"].map(u32::from_le_bytes);
    let instructions: [(u32, &[u32]); 16] = [
        (17, &[4]),                      // OpCapability Addresses
        (17, &[6]),                      // OpCapability Kernel
        (14, &[2, 2]),                   // OpMemoryModel Physical64 OpenCL
        (15, &[6, 1, name[0], name[1]]), // OpEntryPoint Kernel %1 "answer"
        (71, &[2, 1, 5]),                // OpDecorate %2 SpecId 5
        (19, &[3]),                      // %3 = OpTypeVoid
        (21, &[4, 32, 0]),               // %4 = OpTypeInt 32 0
        (32, &[5, 5, 4]),                // %5 = OpTypePointer CrossWorkgroup %4
        (33, &[6, 3, 5]),                // %6 = OpTypeFunction %3 %5
        (50, &[4, 2, 42]),               // %2 = OpSpecConstant %4 42
        (54, &[3, 1, 0, 6]),             // %1 = OpFunction %3 None %6
        (55, &[5, 7]),                   // %7 = OpFunctionParameter %5
        (248, &[8]),                     // %8 = OpLabel
        (62, &[7, 2]),                   // OpStore %7 %2
        (253, &[]),                      // OpReturn
        (56, &[]),                       // OpFunctionEnd
    ];
    let (head, rest) = instructions.split_at(4);
    assemble(9, &[head, modes, rest].concat())
}

/// A module of opcodes and their operands, whose ids lie below `bound`.
fn assemble(bound: u32, instructions: &[(u32, &[u32])]) -> Vec<u8> {
    let mut words = vec![0x0723_0203, 0x0001_0100, 0, bound, 0];
    for &(opcode, operands) in instructions {
        words.push((operands.len() as u32 + 1) << 16 | opcode);
        words.extend(operands);
    }
    bytemuck::cast_slice(&words).to_vec()
}

/// Each module defines `add`, which is to be linked once and promises not to wrap. The one that
/// `has_kernel` stores `add(21, 21)` in `answer`.
pub fn spirv_with_shared_function(has_kernel: bool) -> Vec<u8> {
    let text = |text: &str| {
        let padded = format!("{text:\0<0$}", text.len() / 4 * 4 + 4);
        let words = padded.as_bytes().chunks(4);
        Vec::<u32>::from_iter(words.map(bytemuck::pod_read_unaligned))
    };
    let entry_point = [vec![6, 1], text("answer")].concat();
    let linkage = [vec![2, 41], text("add"), vec![2]].concat();
    #[rustfmt::skip]
    let parts: [&[(u32, &[u32])]; 4] = [
        &[
            (17, &[4]),               // OpCapability Addresses
            (17, &[5]),               // OpCapability Linkage
            (17, &[6]),               // OpCapability Kernel
            (10, &text("SPV_KHR_linkonce_odr")),
            (10, &text("SPV_KHR_no_integer_wrap_decoration")),
            (14, &[2, 2]),            // OpMemoryModel Physical64 OpenCL
        ],
        &[(15, &entry_point)],        // OpEntryPoint Kernel %1 "answer"
        &[
            (71, &linkage),           // OpDecorate %2 LinkageAttributes "add" LinkOnceODR
            (71, &[12, 4469]),        // OpDecorate %12 NoSignedWrap
            (19, &[3]),               // %3 = OpTypeVoid
            (21, &[4, 32, 0]),        // %4 = OpTypeInt 32 0
            (32, &[5, 5, 4]),         // %5 = OpTypePointer CrossWorkgroup %4
            (33, &[6, 3, 5]),         // %6 = OpTypeFunction %3 %5
            (33, &[7, 4, 4, 4]),      // %7 = OpTypeFunction %4 %4 %4
            (43, &[4, 8, 21]),        // %8 = OpConstant %4 21
            (54, &[4, 2, 0, 7]),      // %2 = OpFunction %4 None %7
            (55, &[4, 9]),            // %9 = OpFunctionParameter %4
            (55, &[4, 10]),           // %10 = OpFunctionParameter %4
            (248, &[11]),             // %11 = OpLabel
            (128, &[4, 12, 9, 10]),   // %12 = OpIAdd %4 %9 %10
            (254, &[12]),             // OpReturnValue %12
            (56, &[]),                // OpFunctionEnd
        ],
        &[
            (54, &[3, 1, 0, 6]),      // %1 = OpFunction %3 None %6
            (55, &[5, 13]),           // %13 = OpFunctionParameter %5
            (248, &[14]),             // %14 = OpLabel
            (57, &[4, 15, 2, 8, 8]),  // %15 = OpFunctionCall %4 %2 %8 %8
            (62, &[13, 15]),          // OpStore %13 %15
            (253, &[]),               // OpReturn
            (56, &[]),                // OpFunctionEnd
        ],
    ];
    match has_kernel {
        true => assemble(16, &parts.concat()),
        false => assemble(16, &[parts[0], parts[2]].concat()),
    }
}
