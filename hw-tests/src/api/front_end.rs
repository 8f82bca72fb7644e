//! What clang would lose or get wrong if it were left to itself.

use opencl_client::sys::*;

use crate::cases;
use crate::clients::Setup;
use crate::ladder::{Outcome, Rung};

pub fn rung() -> Rung {
    let cases = cases![
        only_the_pragma_of_a_missing_extension_warns,
        type_hints_keep_their_sign,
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
