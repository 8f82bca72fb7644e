//! The order of the passes.

use crate::call_graph::{self, Reached};
use crate::passes::*;
use crate::*;

/// Inlining stops with an error beyond this many instructions in one function.
const MAX_INSTRUCTIONS: usize = 4_000_000;
/// From this many instructions on, a function is spared work that gains little.
const LARGE: usize = 10_000;
/// Cleaning up ends after this many rounds, even if another might find more.
const MAX_CLEAN_ROUNDS: usize = 6;
/// Each round unrolls one level of a nest.
const MAX_UNROLL_ROUNDS: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The passes to skip, or `all`. Those that make the code legal always run.
    pub disabled: Vec<String>,
    /// The passes after which a changed function is printed to standard error, or `all`.
    pub dump_after: Vec<String>,
    /// Runs the verifier on the input and after every pass.
    pub verify: bool,
}

#[derive(Clone, Copy)]
struct Pass {
    name: &'static str,
    is_optional: bool,
    run: fn(&mut Function, &Context) -> bool,
}

macro_rules! passes {
    ($($constant:ident $name:literal $is_optional:literal $run:path;)*) => {
        $(const $constant: Pass = Pass { name: $name, is_optional: $is_optional, run: $run };)*
        /// The names that [`Options`] takes, besides `inline` and `all`.
        pub const PASS_NAMES: &[&str] = &[$($name),*];
    };
}

passes! {
    PROMOTE "promote" true promote::promote;
    SELECT_ELEMENTS "select-elements" true promote::select_elements;
    SIMPLIFY "simplify" true simplify::simplify;
    DEAD_CODE "dead-code" true dead_code::remove_dead_code;
    FLOW "flow" true flow::simplify_flow;
    THREAD "thread" true flow::thread_branches;
    SPACES "spaces" true spaces::infer_spaces;
    READ_ONLY "read-only" true memory::mark_read_only;
    FORWARD "forward" true memory::forward::forward_loads;
    MERGE "merge" true memory::merge::merge_accesses;
    ROTATE "rotate" true loops::rotate::rotate_loops;
    HOIST "hoist" true loops::hoist::hoist;
    HOIST_LATE "hoist-late" true loops::hoist::hoist_unconditional;
    ACCUMULATORS "accumulators" true loops::accumulators::promote_accumulators;
    UNROLL "unroll" true loops::unroll::unroll_fully;
    UNROLL_PARTLY "unroll-partly" true loops::unroll::unroll_partly;
    STRENGTH "strength" true loops::strength::reduce_strength;
    ADDRESSES "addresses" true addresses::share_addresses;
    REASSOCIATE "reassociate" true reassociate::reassociate;
    BRANCHES "branches" true branches::convert_branches;
    CONTRACT "contract" true contract::contract;
    SINK "sink" true sink::sink;
    SPECIALISE "specialise" true specialise::specialise;
    APPROXIMATE "approximate" false division::expand_approximations;
    REDUCIBLE "reducible" false reducible::make_reducible;
    SWITCHES "switches" false switches::lower_switches;
    COPIES "copies" false copies::expand_copies;
    DIVISION "division" false division::expand_division;
    LEGALIZE "legalize" false legalize::legalize;
    JOINS "joins" false joins::close_joins;
    FINISH "finish" false legalize::finish;
}

/// Leaves only the kernels, in their order, optimised and in the legal form:
///
/// - Blocks are numbered in reverse postorder and end in a jump, a return, or a branch to two
///   different blocks. Flow is reducible, and each loop has a preheader and one edge back.
/// - No path jumps past a join that a sub-group operation depends on.
/// - There are no calls, copies, fills, divisions, square roots, space casts or space tests.
/// - There are no i8 or i16 values. i1 has only logic and selects. i64 has only sums, products,
///   logic, shifts, comparisons and conversions; shuffles are of i32.
/// - f16 has only sums, products, sign changes and conversions to f32 and from floats; f64 has no
///   minimum or maximum.
/// - Accesses are naturally aligned, of whole words or [`Access::narrow`], and of at most 8 bytes
///   in the bank. Outside global memory there is no atomic arithmetic on floats or on 64 bits.
pub fn optimize(module: &mut Module, options: &Options) -> Result<(), Error> {
    let is_known = |name: &&String| {
        PASS_NAMES
            .iter()
            .chain(&["inline", "all"])
            .any(|known| known == name)
    };
    if let Some(name) = options
        .disabled
        .iter()
        .chain(&options.dump_after)
        .find(|name| !is_known(name))
    {
        return Err(Error::UnknownPass(name.clone()));
    }
    if options.verify {
        verify(module)?;
    }
    flatten_all(module, options)?;
    module.functions.retain(|f| f.kernel.is_some());
    widen_alignments(&mut module.locals);
    let kernels = (0..module.functions.len() as u32).map(|id| (FunctionId(id), ()));
    transform(module, kernels, options, |run, ()| run.optimize_kernel())
}

fn flatten_all(module: &mut Module, options: &Options) -> Result<(), Error> {
    for layer in call_graph::layers(module)? {
        let is_too_large = |f: &&Reached| inlined_size(module, f.id) > MAX_INSTRUCTIONS;
        if let Some(f) = layer.iter().find(is_too_large) {
            return Err(Error::TooLarge {
                kernel: module[f.kernel].name.clone(),
                limit: MAX_INSTRUCTIONS,
            });
        }
        let jobs = layer.iter().map(|f| (f.id, f.call_sites));
        transform(module, jobs, options, |run, sites| run.flatten(sites))?;
    }
    Ok(())
}

fn inlined_size(module: &Module, id: FunctionId) -> usize {
    let bodies = inline::callees(&module[id])
        .chain([id])
        .map(|id| &module[id]);
    bodies.map(|f| f.size() + f.blocks.len()).sum()
}

/// Aligns arrays so that neighbouring elements can be accessed together.
fn widen_alignments(variables: &mut [Variable]) {
    for variable in variables {
        variable.align = variable
            .align
            .max(1 << (variable.size | 16).trailing_zeros());
    }
}

/// Takes functions that do not call each other through `steps`, side by side.
fn transform<T: Send>(
    module: &mut Module,
    functions: impl Iterator<Item = (FunctionId, T)>,
    options: &Options,
    steps: impl Fn(&mut Run, T) -> Result<(), Error> + Sync,
) -> Result<(), Error> {
    let jobs = Vec::from_iter(functions.map(|(id, detail)| {
        let size = inlined_size(module, id);
        let f = std::mem::replace(&mut module[id], Function::new("", &[], &[]));
        (size, (id, f, detail))
    }));
    let shared = &*module;
    let finished = parallel::map(jobs, |(id, f, detail)| {
        let mut run = Run {
            f,
            module: shared,
            options,
        };
        let result = steps(&mut run, detail);
        (id, run.f, result)
    });
    let mut outcome = Ok(());
    for (id, f, result) in finished {
        module[id] = f;
        outcome = outcome.and(result);
    }
    outcome
}

struct Run<'a> {
    f: Function,
    module: &'a Module,
    options: &'a Options,
}

impl Run<'_> {
    /// Inlines, and cleans up so that each caller copies as little as possible.
    fn flatten(&mut self, call_sites: usize) -> Result<(), Error> {
        if inline::callees(&self.f).next().is_some() {
            inline::inline_calls(&mut self.f, &self.module.functions);
            self.inspect("inline")?;
        }
        // Its one caller will clean it. Doing so at each level of a deep chain would be quadratic.
        let can_wait = call_sites == 1 && self.f.kernel.is_none();
        if can_wait && (LARGE..MAX_INSTRUCTIONS / 8).contains(&self.f.size()) {
            return Ok(());
        }
        self.run(&[PROMOTE])?;
        self.clean()
    }

    fn optimize_kernel(&mut self) -> Result<(), Error> {
        self.stage(&[REDUCIBLE, SWITCHES, THREAD, READ_ONLY])?;
        self.restructure()?;
        // No later pass changes how a result is rounded, so a variant gives the same bits.
        self.stage(&[CONTRACT, APPROXIMATE])?;
        if self.run(&[SPECIALISE])? {
            self.clean()?;
            self.stage(&[THREAD, READ_ONLY])?;
            self.restructure()?;
        }
        if self.stage(&[THREAD, STRENGTH, UNROLL_PARTLY])? {
            self.stage(&[ADDRESSES])?;
        }
        self.stage(&[FORWARD, MERGE, REASSOCIATE])?;
        self.stage(&[DIVISION, LEGALIZE])?;
        self.stage(&[HOIST_LATE])?;
        self.run(&[SINK, FINISH])?;
        if self.run(&[JOINS])? {
            self.run(&[SWITCHES, SIMPLIFY, DEAD_CODE, FINISH])?;
        }
        if self.options.verify {
            verify_legal(&self.f)
        } else {
            Ok(())
        }
    }

    /// Unrolls what it can, takes arrays out of memory, and straightens branches.
    fn restructure(&mut self) -> Result<(), Error> {
        self.stage(&[HOIST, ROTATE])?;
        for _ in 0..MAX_UNROLL_ROUNDS {
            if !self.run(&[UNROLL])? {
                break;
            }
            self.clean()?;
        }
        if self.run(&[SELECT_ELEMENTS, PROMOTE])? {
            self.clean()?;
        }
        widen_alignments(&mut self.f.slots);
        self.stage(&[COPIES, READ_ONLY, ADDRESSES])?;
        self.stage(&[FORWARD, HOIST, ACCUMULATORS])?;
        for _ in 0..MAX_CLEAN_ROUNDS {
            if !self.stage(&[BRANCHES])? {
                break;
            }
        }
        Ok(())
    }

    /// Runs passes, and tidies up if they did anything.
    fn stage(&mut self, passes: &[Pass]) -> Result<bool, Error> {
        let changed = self.run(passes)?;
        if changed {
            self.tidy()?;
        }
        Ok(changed)
    }

    /// Simplifies and promotes, each of which may open the way for the other.
    fn clean(&mut self) -> Result<(), Error> {
        for _ in 0..MAX_CLEAN_ROUNDS {
            self.tidy()?;
            if !self.run(&[SPACES, PROMOTE])? {
                break;
            }
        }
        Ok(())
    }

    fn tidy(&mut self) -> Result<(), Error> {
        for _ in 0..MAX_CLEAN_ROUNDS {
            let before = self.f.size();
            let is_simplified = self.run(&[SIMPLIFY])?;
            self.run(&[DEAD_CODE])?;
            let changed = self.run(&[FLOW])? || is_simplified;
            // A large function always has something left, which a later stage's round will find.
            let gained_little = before >= LARGE && before.abs_diff(self.f.size()) < before / 100;
            if !changed || gained_little {
                break;
            }
        }
        self.f.compact();
        Ok(())
    }

    /// Whether any of the passes changed the function.
    fn run(&mut self, passes: &[Pass]) -> Result<bool, Error> {
        let context = Context {
            locals: &self.module.locals,
            data: &self.module.data,
        };
        let mut changed = false;
        for pass in passes
            .iter()
            .filter(|pass| !pass.is_optional || !is_listed(&self.options.disabled, pass.name))
        {
            if (pass.run)(&mut self.f, &context) {
                self.inspect(pass.name)?;
                changed = true;
            }
        }
        Ok(changed)
    }

    fn inspect(&self, pass: &str) -> Result<(), Error> {
        if is_listed(&self.options.dump_after, pass) {
            eprintln!("; after {pass}\n{}", self.f);
        }
        if !self.options.verify {
            return Ok(());
        }
        verify::report(
            &self.f,
            &format!("after {pass}"),
            verify::violations(self.module, &self.f),
        )
    }
}

fn is_listed(names: &[String], pass: &str) -> bool {
    names.iter().any(|name| name == pass || name == "all")
}
