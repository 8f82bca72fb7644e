//! What the optimiser makes of short programs, and what it must leave alone.

use isa_ir::*;

/// `p`, `q` and the restricted `r` are global pointers, `n` and `m` integers, and `i` the local id.
const PROLOGUE: &str = "kernel k {
      arg 176 align 16
      arg 184 align 16
      arg 192 align 16 restrict
      slot 32 align 4
    entry:
      p:global = load.align8 176:bank
      q:global = load.align8 184:bank
      r:global = load.align8 192:bank
      n:i32 = load.align4 200:bank
      m:i32 = load.align4 204:bank
      i:i32 = id.local.0";

struct Optimised(String);

impl Optimised {
    /// Asserts how many lines hold each piece of text.
    #[track_caller]
    fn has(&self, counts: &[(usize, &str)]) {
        for &(count, piece) in counts {
            let found = self.0.lines().filter(|line| line.contains(piece)).count();
            assert_eq!(found, count, "lines with `{piece}` in\n{}", self.0);
        }
    }
}

fn optimised(body: &str) -> Optimised {
    let mut module = parse(&format!("{PROLOGUE}\n{body}\nreturn\n}}")).unwrap();
    optimize(
        &mut module,
        &Options {
            verify: true,
            ..Options::default()
        },
    )
    .unwrap();
    let text = module.to_string();
    Optimised(
        text.lines()
            .filter(|line| !line.contains(":bank"))
            .map(|line| format!("{line}\n"))
            .collect(),
    )
}

/// `for (k = 0, sum = 0; k < bound; k++) body`, whose body defines `new` from `sum`.
fn counted(bound: &str, hint: &str, body: &str) -> Optimised {
    optimised(&format!(
        "jump test(0:i32, 0:i32)
        test(k:i32, sum:i32): {hint}
          more:i1 = icmp.lt.signed k, {bound}
          branch more, body, done
        body:
          wide:i64 = extend.signed k
          offset:i64 = mul wide, 4:i64
          element:global = ptradd p, offset
          {body}
          next:i32 = add k, 1:i32 !nsw
          jump test(next, new)
        done:
          store.align4 q, sum"
    ))
}

const SUM: &str = "x:i32 = load.align4 element\nnew:i32 = xor sum, x";

#[test]
fn punned_slots_leave_memory() {
    let body = "s:private = slot.0
        whole:i64 = pack n, m
        store.align8 s, whole
        upper:private = ptradd s, 4:i32
        x:f32 = load.align4 upper
        store.align4 p, x";
    optimised(body).has(&[(0, "slot"), (0, "pack"), (1, "store")]);
}

#[test]
fn a_copied_structure_is_read_from_the_bank() {
    let body = "s:private = slot.0
        memcopy.align4 s, 208:bank, 32:i64
        at:private = ptradd s, n
        x:i32 = load.align4 at
        store.align4 p, x";
    optimised(body).has(&[(0, "slot"), (1, "store")]);
}

#[test]
fn generic_pointers_get_their_space_through_loops() {
    let body = "g:generic = spacecast p
        jump walk(g)
        walk(at:generic):
          x:i32 = load.align4 at
          on:generic = ptradd at, 4:i64
          more:i1 = icmp.ne.unsigned x, n
          branch more, walk(on), done
        done:
          store.align4 at, m";
    optimised(body).has(&[(0, "generic")]);
}

#[test]
fn a_short_loop_becomes_wide_loads() {
    counted("8:i32", "", SUM).has(&[(0, "branch"), (2, "load.align16")]);
}

#[test]
fn unrolling_follows_hints() {
    counted("8:i32", "unroll never", SUM).has(&[(1, "branch"), (1, "load")]);
    counted("300:i32", "unroll full", SUM).has(&[(0, "branch"), (75, "load")]);
    counted("n", "unroll 3", SUM).has(&[(4, "load")]);
}

#[test]
fn a_longer_loop_is_unrolled_if_its_divisors_become_constants() {
    let body = |divisor| format!("on:i32 = add k, 1:i32\nnew:i32 = div.unsigned sum, {divisor}");
    counted("60:i32", "", &body("on")).has(&[(0, "branch"), (0, "approx.rcp")]);
    counted("60:i32", "", &body("m")).has(&[(1, "branch")]);
}

#[test]
fn an_open_count_is_unrolled_with_a_loop_for_the_rest() {
    counted("n", "", SUM).has(&[(2, "load.align16"), (1, "load.align4"), (2, "mulwide")]);
}

#[test]
fn the_reciprocal_of_an_invariant_divisor_is_made_before_the_loop() {
    let text = counted("n", "unroll never", "new:i32 = div.unsigned k, m").0;
    assert!(
        text.find("approx.rcp").unwrap() < text.find("unroll never").unwrap(),
        "{text}"
    );
}

#[test]
fn a_restricted_accumulator_is_stored_once() {
    let body = |target| {
        format!(
            "x:i32 = load.align4 element\nold:i32 = load.align4 {target}\nnew:i32 = add old, x\nstore.align4 {target}, new"
        )
    };
    let in_loop = |text: &str| {
        text.split("unroll never")
            .nth(1)
            .unwrap()
            .split("branch")
            .next()
            .unwrap()
            .to_owned()
    };
    Optimised(in_loop(&counted("n", "unroll never", &body("r")).0))
        .has(&[(1, "load"), (0, "store")]);
    Optimised(in_loop(&counted("n", "unroll never", &body("q")).0))
        .has(&[(1, "load"), (1, "store")]);
}

#[test]
fn neighbours_share_an_address_only_if_the_index_cannot_wrap() {
    let body = |flags| {
        format!(
            "j:i32 = add n, 1:i32 {flags}
            first:i64 = mulwide.signed n, 4:i32
            second:i64 = mulwide.signed j, 4:i32
            a:global = ptradd p, first
            b:global = ptradd p, second
            store.align4 a, m
            store.align4 b, m"
        )
    };
    optimised(&body("!nsw")).has(&[(1, "mulwide")]);
    optimised(&body("")).has(&[(2, "mulwide")]);
}

#[test]
fn a_load_is_forwarded_only_past_what_cannot_change_it() {
    let body =
        |between| format!("store.align4 p, n\n{between}\nx:i32 = load.align4 p\nstore.align4 q, x");
    optimised(&body("store.align4 r, m")).has(&[(0, "load")]);
    for between in ["store.align4 q, m", "barrier", "fence.sequential.device"] {
        optimised(&body(between)).has(&[(1, "load")]);
    }
}

#[test]
fn only_loads_of_unwritten_memory_are_read_only() {
    optimised("x:i32 = load.align4 r\ny:i32 = load.align4 p\nstore.align8 q, x, y")
        .has(&[(2, "load"), (1, "readonly")]);
}

#[test]
fn contraction_needs_permission() {
    let body = |flags| {
        format!(
            "x:f32 = bitcast n\ny:f32 = fmul x, x {flags}\nz:f32 = fadd y, x !contract\nstore.align4 p, z"
        )
    };
    optimised(&body("!contract")).has(&[(1, "fma"), (0, "fmul")]);
    optimised(&body("")).has(&[(0, "fma")]);
}

#[test]
fn a_long_rotation_becomes_two_funnel_shifts() {
    let body = "x:i64 = load.align8 p
        left:i64 = shl x, 14:i32
        right:i64 = shr.unsigned x, 50:i32
        y:i64 = or left, right
        store.align8 p, y";
    optimised(body).has(&[(2, "funnel"), (0, "sh"), (0, " or ")]);
}

#[test]
fn a_small_diamond_becomes_a_select() {
    let body = "c:i1 = icmp.eq.unsigned i, n
        branch c, then, join(m)
        then:
          x:i32 = mul m, n
          jump join(x)
        join(y:i32):
          store.align4 p, y";
    optimised(body).has(&[(0, "branch"), (1, "select")]);
}

#[test]
fn work_moves_into_the_branch_that_needs_it() {
    let body = "x:i32 = mul n, i
        c:i1 = icmp.eq.unsigned i, m
        branch c, then, join
        then:
          store.align4 p, x
          jump join
        join:";
    let text = optimised(body).0;
    assert!(
        text.find("branch").unwrap() < text.find("mul").unwrap(),
        "{text}"
    );
}

#[test]
fn long_chains_need_no_deep_stack() {
    let link = |i: u32| {
        format!(
            "x{}:i64 = mul x{i}, x{i}\nc{i}:i1 = icmp.eq.unsigned x{i}, 7:i64\nstore.align8.volatile q, x{i}\nbranch c{i}, end, b{i}\nb{i}:\n",
            i + 1
        )
    };
    let chain: String = (0..5000).map(link).collect();
    let body = format!(
        "x0:i64 = pack n, m\n{chain}low:i32 = trunc x5000\nstore.align4 p, low\njump end\nend:"
    );
    let small_stack = std::thread::Builder::new().stack_size(256 << 10);
    small_stack
        .spawn(move || optimised(&body).has(&[(5000, "branch")]))
        .unwrap()
        .join()
        .unwrap();
}

#[test]
fn recursion_is_refused() {
    let mut module =
        parse("function f {\nb:\ncall.0\nreturn\n}\nkernel k {\nb:\ncall.0\nreturn\n}").unwrap();
    let error = Error::Recursion {
        kernel: "k".into(),
        function: "f".into(),
    };
    assert_eq!(optimize(&mut module, &Options::default()), Err(error));
}

#[test]
fn an_unknown_pass_is_refused() {
    let options = Options {
        disabled: vec!["nonesuch".into()],
        ..Options::default()
    };
    assert_eq!(
        optimize(&mut Module::default(), &options),
        Err(Error::UnknownPass("nonesuch".into()))
    );
}
