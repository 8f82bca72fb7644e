//! Whatever cannot be compiled gives a log that names it.

use isa_compiler::{Error, Module, Options, compile, translate};

use crate::front_end::{assemble, module_of, options, spirv_of};

#[track_caller]
fn assert_log(modules: &[&Module], options: &Options, mentions: &[&str]) {
    let log = compile(modules, options).unwrap_err().to_string();
    assert!(mentions.iter().all(|words| log.contains(words)), "{log}");
}

#[test]
fn logs_name_the_construct_and_the_kernel() {
    let rows = [
        (
            "int absent(int); kernel void k(global int *o) { *o = absent(1); }",
            "`absent` is not defined",
        ),
        (
            "extern constant int absent; kernel void k(global int *o) { *o = absent; }",
            "`absent` is not defined",
        ),
        (
            "int f(int n) { return n ? f(n - 1) : 0; } kernel void k(global int *o) { *o = f(*o); }",
            "recursive",
        ),
        (
            "kernel void k(global int *o) { local int big[1 << 20]; *o = big[*o]; }",
            "local memory",
        ),
        (
            "kernel void k(global int *o) { int big[1 << 20]; *o = big[*o]; }",
            "private memory",
        ),
        (
            "global char big[1L << 40]; kernel void k(global int *o) { *o = big[*o]; }",
            "program-scope memory",
        ),
        (
            "struct S { int a[2000]; }; kernel void k(struct S s) {}",
            "arguments take more",
        ),
        ("kernel void k(read_only pipe int p) {}", "pipe"),
    ];
    for (source, cause) in rows {
        assert_log(&[&module_of(source)], &options(), &[cause, "`k`"]);
    }
}

#[test]
fn a_name_has_one_definition() {
    let module = module_of("int f(void) { return 1; }");
    assert_log(&[&module, &module], &options(), &["`f` is defined twice"]);
}

#[test]
fn a_missing_library_is_explained() {
    let module = module_of("kernel void k(global double *o) { *o = lgamma(*o); }");
    let options = Options {
        library: Some(&|| Err("install libclc".into())),
        ..options()
    };
    assert_log(&[&module], &options, &["`lgamma`", "install libclc"]);
}

#[test]
fn endless_types_are_refused() {
    let doubled = |level| format!("%t{} = OpTypeStruct %t{level} %t{level}\n", level + 1);
    let rows = [
        (
            "%t0 = OpTypeInt 8 0\n".to_owned() + &(0..40).map(doubled).collect::<String>(),
            "scalars",
        ),
        ("%t40 = OpTypeStruct %t40".to_owned(), "nest"),
    ];
    for (types, cause) in rows {
        let module = assemble(&format!(
            "OpEntryPoint Kernel %k \"k\"\n{types}\n%void = OpTypeVoid\n%f = OpTypeFunction %void\n\
             %k = OpFunction %void None %f\n%b = OpLabel\n%v = OpUndef %t40\nOpReturn\nOpFunctionEnd"
        ));
        assert_log(&[&module], &options(), &[cause]);
    }
}

#[test]
fn a_constant_of_an_impossible_width_cannot_be_specialised() {
    const TYPE_INT: u32 = 4 << 16 | 21;
    let outline = |bits| {
        [
            &[0x0723_0203, 0x0001_0000, 0, 3, 0][..],
            &[3 << 16 | 14, 2, 2],    // OpMemoryModel Physical64 OpenCL
            &[4 << 16 | 71, 2, 1, 5], // OpDecorate %2 SpecId 5
            &[TYPE_INT, 1, bits, 0],
            &[4 << 16 | 50, 1, 2, 0], // %2 = OpSpecConstant %1 0
        ]
        .concat()
    };
    for (bits, size) in [(16, Some(2)), (0, None), (24, None), (1 << 30, None)] {
        let module = Module::parse(bytemuck::cast_slice(&outline(bits))).unwrap();
        assert_eq!(module.specialization_size(5), size, "{bits}");
    }
}

const VICTIM: &str = r#"
    struct S { char c; float3 v; };
    global int counter = 3; global int *global pointer = &counter;
    float f(struct S s, int n) { return n & 1 ? s.v.y : fmax(s.v.x, *pointer); }
    kernel void k(global int4 *o, struct S s, local half *l, read_only image2d_t im, sampler_t sm) {
        long total = 0;
        for (int i = get_local_id(0); i < o->x; i++)
            switch (i) { case 1: total += f(s, i); case 7: total ^= atomic_inc(pointer); default: total *= 3; }
        float4 texel = read_imagef(im, sm, s.v.xy) + ldexp(vload_half4(1, l), o[1]);
        o[total] = shuffle(convert_int4_sat_rtp(normalize(texel)), as_uint4(o[2])) + add_sat(o[3], o[4]);
        o->y = work_group_scan_inclusive_add(o->z) + sub_group_ballot(o->w).x + as_int(upsample(s.c, (uchar)2) * 1);
        printf("%d %v4hlf", s.c, texel);
    }"#;

/// `KATYDID_TEST_MUTANTS` makes the run longer.
#[test]
fn damaged_modules_give_errors_and_never_panic() {
    let count = std::env::var("KATYDID_TEST_MUTANTS").map_or(1000, |count| count.parse().unwrap());
    let original = spirv_of(VICTIM);
    let words: Vec<u32> = original
        .chunks(4)
        .map(bytemuck::pod_read_unaligned)
        .collect();
    let (mut accepted, mut refused) = (0, 0);
    for seed in 0..count {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut mutant = words.clone();
        for _ in 0..random.u8(1..3) {
            let word = &mut mutant[random.usize(..words.len())];
            *word = match random.u8(..5) {
                0 => *word ^ 1 << random.u32(..32),
                1 => word.wrapping_add_signed(random.i32(-3..4)),
                2 => *word & !0xffff | random.u32(..400),
                _ => words[random.usize(..words.len())],
            };
        }
        let read = || {
            let module = Module::parse(bytemuck::cast_slice(&mutant))?;
            // The later stages are slow, and most mutants that reach them are harmless.
            match seed % 16 {
                0 => compile(&[&module], &options()).map(drop),
                _ => translate(&[&module], &options()).map(drop),
            }
        };
        match std::panic::catch_unwind(read).unwrap_or_else(|_| panic!("mutant {seed} panics")) {
            Ok(()) => accepted += 1,
            Err(Error::Internal(what)) => panic!("mutant {seed}: {what}"),
            Err(_) => refused += 1,
        }
    }
    assert!(
        accepted > count / 20 && refused > count / 20,
        "{accepted} and {refused}"
    );
    for length in (0..original.len()).step_by(101) {
        let built =
            Module::parse(&original[..length]).and_then(|module| translate(&[&module], &options()));
        assert!(built.map_or(true, |translation| translation.program.kernels.is_empty()));
    }
}
