//! What clang and llvm-spirv would lose or get wrong if they were left to themselves.

use anyhow::Result;
use opencl_client::sys::*;

use crate::cases;
use crate::clients::Setup;
use crate::ladder::{Outcome, Rung};

pub fn rung() -> Rung {
    let cases = cases![
        only_the_pragma_of_a_missing_extension_warns,
        type_hints_keep_their_sign,
        a_conversion_round_a_loop_still_saturates_and_rounds,
        a_constant_may_be_read_as_a_vector,
        a_conversion_of_integers_may_name_a_rounding,
    ];
    Rung::new("front_end", "a build says what the source said", cases)
}

fn only_the_pragma_of_a_missing_extension_warns() -> Outcome {
    let setup = Setup::new()?;
    let with_pragmas = |names: &str| {
        let pragma = |name| format!("#pragma OPENCL EXTENSION {name} : enable\n");
        String::from_iter(names.split_whitespace().map(pragma)) + "kernel void k() {}"
    };
    let ours = with_pragmas(&setup.device.text(CL_DEVICE_EXTENSIONS)?);
    for version in ["1.1", "1.2", "2.0", "3.0"] {
        let options = format!("-Werror -cl-std=CL{version}");
        let program = setup.context.build(&ours, &options)?;
        assert_eq!(program.log(setup.device)?, "");
    }
    for missing in ["cl_made_up", "cl_khr_gl_msaa_sharing"] {
        let source = with_pragmas(&format!("cl_khr_subgroups {missing}"));
        let log = setup.context.build(&source, "")?.log(setup.device)?;
        assert!(log.contains("warning") && log.contains(missing), "{log}");
        assert!(setup.context.build(&source, "-Werror").is_err());
    }
    Ok(())
}

fn type_hints_keep_their_sign() -> Outcome {
    let setup = Setup::new()?;
    let types = [
        "uchar", "char2", "ushort3", "int", "uint4", "ulong16", "float8", "half",
    ];
    let hinted = |ty| format!("__attribute__((vec_type_hint({ty}))) kernel void of_{ty}() {{}}\n");
    let source = String::from_iter(types.map(hinted));
    let source = format!("#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n{source}");
    let built = setup.context.build(&source, "")?;
    // A program that is made from a binary reports no attributes, but one linked from it does.
    let object = setup.context.source(&[source.as_bytes()])?;
    object.compile("", &[])?;
    let stored = setup.context.binary(setup.device, &object.to_binary()?)?;
    let (linked, outcome) = setup.context.link(&[&stored], "");
    outcome?;
    for program in [built, linked.expect("the link succeeded")] {
        for ty in types {
            let kernel = program.kernel(&format!("of_{ty}"), &[])?;
            let attributes = kernel.text(CL_KERNEL_ATTRIBUTES)?;
            assert_eq!(attributes, format!("vec_type_hint({ty})"));
        }
    }
    Ok(())
}

/// The words that one work-item of `body` leaves in `words`.
fn words_after(body: &str, words: &[u32]) -> Result<Vec<u32>> {
    let setup = Setup::new()?;
    let source = format!(
        "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
        kernel void k(global uint *words) {{ {body} }}"
    );
    let (program, buffer) = (setup.context.build(&source, "")?, setup.buffer(words)?);
    (setup.queue).launch(&program.kernel("k", &[&buffer])?, 1, &[])?;
    setup.read(&buffer)
}

fn a_conversion_round_a_loop_still_saturates_and_rounds() -> Outcome {
    let body = "uchar small = 0; int2 pair = 0; float rounded = 0;
        for (uint i = 0; i < words[0]; i++) {
            small = convert_uchar_sat(words[1]);
            pair = convert_int2_sat_rtp((float2)(words[2], words[1] + 0.25f));
            rounded = convert_float_rtz(words[2]);
        }
        vstore4((uint4)(small, as_uint2(pair), as_uint(rounded)), 0, words);";
    let found = words_after(body, &[2, 300, u32::MAX, 0])?;
    assert_eq!(found, [255, i32::MAX as u32, 301, 0x4f7f_ffff]);
    Ok(())
}

fn a_constant_may_be_read_as_a_vector() -> Outcome {
    let body = "words[0] = as_uint(as_uchar4(words[0]) + as_uchar4(0x01020304));
        words[1] = as_uint(words[1] ? as_uchar4(1.5f) : as_uchar4(6));
        words[2] = as_uint(fabs(as_half2(0x3c00bc00)));
        words[3] = clz(as_uchar3(0x070000)).z + as_uint(as_short2(8)) * as_float(as_char4(0x40000000));
        words[4] = (as_int2(-1.5) + (int)words[4]).y;
        words[5] = as_char8(0x0102030405060708)[words[5]];";
    let found = words_after(body, &[0xff, 1, 0, 0, 1, 6])?;
    assert_eq!(
        found,
        [0x0102_0303, 0x3fc0_0000, 0x3c00_3c00, 21, 0xbff8_0001, 2]
    );
    Ok(())
}

fn a_conversion_of_integers_may_name_a_rounding() -> Outcome {
    let body = "int x = words[0];
        words[0] = convert_char_sat_rte(x);
        words[1] = convert_uchar_rtz(x);
        words[2] = convert_uint_sat_rtp(x);
        words[3] = as_uint(convert_ushort2_sat_rtn((uint2)(x, 7)));
        words[4] = convert_ulong_rte((short)x) >> 32;";
    let found = words_after(body, &[-300i32 as u32, 0, 1, 0, 0])?;
    assert_eq!(found, [-128i32 as u32, 212, 0, 0x7_ffff, u32::MAX]);
    Ok(())
}
