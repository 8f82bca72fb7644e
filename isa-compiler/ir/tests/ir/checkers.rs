//! The parser, the verifier, the interpreter and the divergence analysis catch what they should.

use isa_ir::analysis::{Cfg, Divergence, Dominators, Loops};
use isa_ir::interpreter::{self, Fault, Launch, Memory};
use isa_ir::*;

fn kernel(body: &str) -> Result<Module, Error> {
    parse(&format!(
        "local 8 align 4\nkernel k {{\nentry:\ni:i32 = id.local.0\ng:i32 = id.group.0\n{body}\nreturn\n}}"
    ))
}

#[test]
fn syntax_errors_name_their_line() {
    for body in [
        "x:i32 = frobnicate i",
        "x:i32 = add i, nothing",
        "i:i32 = add g, g",
        "x:i33 = add i, i",
    ] {
        assert!(
            matches!(kernel(body), Err(Error::Syntax { line: 6, .. })),
            "{body}"
        );
    }
}

#[test]
fn the_verifier_rejects_broken_functions() {
    for body in [
        "x:i64 = add i, i",
        "x:i32 = add y, i\ny:i32 = add i, i",
        "jump next(i)\nnext(x:i64):",
        "branch 1:i1, a, b\na:\nx:i32 = add i, i\njump b\nb:\ny:i32 = add x, i",
        "store.align4 0:bank, i",
        "switch i (1, 1) a, a, a\na:",
    ] {
        assert!(
            matches!(verify(&kernel(body).unwrap()), Err(Error::Invalid { .. })),
            "{body}"
        );
    }
}

#[test]
fn the_interpreter_reports_faults() {
    let run = |body| {
        let module = kernel(body).unwrap();
        let launch = Launch {
            step_limit: 1000,
            ..Launch::new([1; 3], [2, 1, 1])
        };
        interpreter::run(
            &module,
            &module.functions[0],
            &launch,
            &mut Memory::default(),
        )
    };
    assert!(matches!(
        run("s:local = local.0\np:local = ptradd s, 8:i32\nstore.align4 p, i"),
        Err(Fault::BadAddress { .. })
    ));
    assert!(matches!(
        run("s:local = local.0\np:local = ptradd s, 2:i32\nstore.align4 p, i"),
        Err(Fault::Misaligned { .. })
    ));
    assert_eq!(run("jump a\na:\njump a\nb:"), Err(Fault::StepLimit));
    assert_eq!(
        run("c:i1 = trunc i\nbranch c, a, b\na:\nbarrier\nreturn\nb:\nbarrier"),
        Err(Fault::DivergentBarrier)
    );
}

/// Whether each value that the body passes to a shuffle is uniform.
fn uniformity(body: &str) -> Vec<bool> {
    let module = kernel(body).unwrap();
    verify(&module).unwrap();
    let f = &module.functions[0];
    let cfg = Cfg::new(f);
    let divergence = Divergence::new(f, &cfg, &Loops::new(&cfg, &Dominators::new(&cfg)));
    let asked = f
        .all_insts()
        .filter(|inst| matches!(inst.op, Op::Shuffle(_)));
    asked
        .map(|inst| divergence.is_uniform(inst.args[0]))
        .collect()
}

#[test]
fn a_join_varies_if_its_branch_does() {
    let body = |id| {
        format!(
            "c:i1 = trunc {id}\nbranch c, a, join(1:i32)\na:\njump join(2:i32)\njoin(x:i32):\nq:i32 = shuffle.index x, g"
        )
    };
    assert_eq!(
        [uniformity(&body("g")), uniformity(&body("i"))],
        [[true], [false]]
    );
}

#[test]
fn a_counter_varies_once_it_is_used_after_a_loop_that_lanes_leave_apart() {
    let body = |bound, after| {
        format!(
            "jump top(0:i32)
            top(k:i32):
              next:i32 = add k, 1:i32
              inside:i32 = shuffle.index k, g
              more:i1 = icmp.lt.signed next, {bound}
              branch more, top(next), done
            done:
              outside:i32 = shuffle.index {after}, g"
        )
    };
    assert_eq!(uniformity(&body("g", "k")), [true, true]);
    assert_eq!(uniformity(&body("i", "g")), [true, true]);
    assert_eq!(uniformity(&body("i", "k")), [false, false]);
}

#[test]
fn conversions_round_as_the_host_does() {
    let mut rng = fastrand::Rng::with_seed(4);
    for _ in 0..20_000 {
        let double = f64::from_bits(rng.u64(..) & !(0x7ff << 52) | rng.u64(860..1160) << 52);
        let convert = |round| {
            f32::from_bits(
                eval::evaluate(
                    Op::FloatConvert(round),
                    Type::F64,
                    Type::F32,
                    &[double.to_bits()],
                )
                .unwrap() as u32,
            )
        };
        let (down, up) = (convert(Round::Down), convert(Round::Up));
        assert_eq!(convert(Round::NearestEven), double as f32);
        assert!(
            f64::from(down) < double && double < f64::from(up) && down.next_up() == up,
            "{double:e}"
        );
        assert_eq!(convert(Round::Zero), if double < 0.0 { up } else { down });
        let single = double as f32 * 1e-30;
        assert_eq!(
            eval::float_bits(Type::F16, single.into()),
            half::f16::from_f32(single).to_bits().into()
        );
        let int = rng.i64(..) >> rng.u32(..64);
        let to_float = Op::IntToFloat(Sign::Signed, Round::NearestEven);
        assert_eq!(
            eval::evaluate(to_float, Type::I64, Type::F32, &[int as u64]),
            Some((int as f32).to_bits().into())
        );
    }
}
