//! Decides which variants of one kernel to build, and which to keep.
//!
//! Now and then it times a few launches. If the kernel is hot, it has a variant built for what they
//! shared. That takes turns with the general code, and is kept if it is faster. It never waits.

use std::sync::Arc;
use std::time::Duration;

use isa_compiler::Assumptions;
use katydid_engine::Stopwatch;

use super::shape::Shape;

/// The most variants that are ever built of one kernel.
pub const MAX_BUILDS: usize = 4;
/// Launches before the first look. Each later look comes after four times as many.
const FIRST_LOOK: u64 = 8;
/// Timed launches in a look, and for each side of a trial.
const SAMPLES: usize = 5;
/// A trial ends once so many launches in a row have missed its assumptions.
const PATIENCE: u32 = 256;
/// A shorter launch gains too little to be measured.
const LEAST_LAUNCH: Duration = Duration::from_micros(20);
/// A kernel is hot once it has run for about this long in all.
const LEAST_TOTAL: Duration = Duration::from_millis(50);
/// The share of the general code's time that a variant must stay under.
const WORTHWHILE: f64 = 0.98;

/// Makes variants, of which the tuner knows nothing.
pub trait Workshop {
    type Order;
    type Code: Clone;

    /// `None` while it is busy.
    fn order(&self, assumptions: &Assumptions) -> Option<Self::Order>;
    fn collect(&self, order: &mut Self::Order) -> Progress<Self::Code>;
    fn report(&self, assumptions: &Assumptions, ratio: f64, is_kept: bool);
}

pub enum Progress<Code> {
    Busy,
    Done(Code),
    Failed,
}

/// How to run one launch.
pub struct Choice<Code> {
    pub variant: Option<Code>,
    pub stopwatch: Option<Arc<Stopwatch>>,
}

pub struct Tuner<W: Workshop> {
    kept: Vec<(Assumptions, W::Code)>,
    /// Those of each build. Each assumes no more than the one before.
    tried: Vec<Assumptions>,
    /// Of the general code.
    launches: u64,
    phase: Phase<W>,
}

enum Phase<W: Workshop> {
    Resting { until: u64 },
    Looking(Assumptions, Laps),
    Building(Assumptions, W::Order),
    Trying(Box<Trial<W::Code>>),
}

struct Trial<Code> {
    assumptions: Assumptions,
    code: Code,
    general: Laps,
    variant: Laps,
    misses: u32,
}

/// Timed launches, each with its count of work-items.
#[derive(Default)]
struct Laps(Vec<(Arc<Stopwatch>, f64)>);

impl Laps {
    fn start(&mut self, shape: &Shape) -> Option<Arc<Stopwatch>> {
        // A launch that has failed has dropped its stopwatch unread.
        (self.0).retain(|(watch, _)| Arc::strong_count(watch) > 1 || watch.get().is_some());
        let watch = (self.0.len() < SAMPLES).then(Arc::<Stopwatch>::default)?;
        self.0.push((watch.clone(), shape.work_items()));
        Some(watch)
    }

    /// Of `figure(seconds, work-items)`, once all have ended.
    fn median(&self, figure: impl Fn(f64, f64) -> f64) -> Option<f64> {
        let mut figures = [0.0; SAMPLES];
        for (at, place) in figures.iter_mut().enumerate() {
            let (watch, items) = self.0.get(at)?;
            *place = figure(watch.get()?.as_secs_f64(), *items);
        }
        figures.sort_by(f64::total_cmp);
        Some(figures[SAMPLES / 2])
    }
}

impl<W: Workshop> Default for Tuner<W> {
    fn default() -> Self {
        Self {
            kept: Vec::new(),
            tried: Vec::new(),
            launches: 0,
            phase: Phase::Resting { until: FIRST_LOOK },
        }
    }
}

impl<W: Workshop> Tuner<W> {
    pub fn choose(&mut self, shape: &Shape, workshop: &W) -> Choice<W::Code> {
        let mut choice = Choice {
            variant: self.kept_for(shape),
            stopwatch: None,
        };
        if choice.variant.is_none() {
            self.launches += 1;
            if let Some(next) = self.step(shape, workshop, &mut choice) {
                self.phase = next;
            }
        }
        choice
    }

    /// Builds at once with `build`, and keeps the variant unmeasured.
    pub fn force(
        &mut self,
        shape: &Shape,
        build: impl FnOnce(&Assumptions) -> Option<W::Code>,
    ) -> Option<W::Code> {
        if self.kept_for(shape).is_none() && self.tried.len() < MAX_BUILDS {
            let assumptions = self.next_assumptions(shape);
            self.tried.push(assumptions.clone());
            self.kept
                .extend(build(&assumptions).map(|code| (assumptions, code)));
        }
        self.kept_for(shape)
    }

    fn kept_for(&self, shape: &Shape) -> Option<W::Code> {
        let found = self.kept.iter().find(|(assumed, _)| shape.meets(assumed));
        found.map(|(_, code)| code.clone())
    }

    fn next_assumptions(&self, shape: &Shape) -> Assumptions {
        let mut assumptions = (self.tried.last().cloned()).unwrap_or_else(|| shape.assumptions());
        shape.narrow(&mut assumptions);
        assumptions
    }

    /// The next phase, if this one is over.
    fn step(
        &mut self,
        shape: &Shape,
        workshop: &W,
        choice: &mut Choice<W::Code>,
    ) -> Option<Phase<W>> {
        let rest = Phase::Resting {
            until: self.launches.saturating_mul(4),
        };
        match &mut self.phase {
            Phase::Resting { until } => (self.launches >= *until && self.tried.len() < MAX_BUILDS)
                .then(|| Phase::Looking(self.next_assumptions(shape), Laps::default())),
            Phase::Looking(assumptions, laps) => {
                shape.narrow(assumptions);
                choice.stopwatch = laps.start(shape);
                let seconds = laps.median(|seconds, _| seconds)?;
                let is_hot = seconds >= LEAST_LAUNCH.as_secs_f64()
                    && seconds * self.launches as f64 >= LEAST_TOTAL.as_secs_f64();
                if !is_hot || self.tried.last() == Some(assumptions) {
                    return Some(rest);
                }
                let order = workshop.order(assumptions)?;
                self.tried.push(assumptions.clone());
                Some(Phase::Building(std::mem::take(assumptions), order))
            }
            Phase::Building(assumptions, order) => match workshop.collect(order) {
                Progress::Busy => None,
                Progress::Failed => Some(rest),
                Progress::Done(code) => Some(Phase::Trying(Box::new(Trial {
                    assumptions: std::mem::take(assumptions),
                    code,
                    general: Laps::default(),
                    variant: Laps::default(),
                    misses: 0,
                }))),
            },
            Phase::Trying(trial) => {
                let Some(ratio) = trial.ratio() else {
                    trial.take_turn(shape, choice);
                    return (trial.misses > PATIENCE).then_some(rest);
                };
                workshop.report(&trial.assumptions, ratio, ratio < WORTHWHILE);
                if ratio < WORTHWHILE {
                    self.kept
                        .push((trial.assumptions.clone(), trial.code.clone()));
                }
                Some(rest)
            }
        }
    }
}

impl<Code: Clone> Trial<Code> {
    fn take_turn(&mut self, shape: &Shape, choice: &mut Choice<Code>) {
        if !shape.meets(&self.assumptions) {
            self.misses += 1;
            return;
        }
        self.misses = 0;
        // In the order general, variant, variant, general: launches often alternate themselves.
        let turn = self.general.0.len() + self.variant.0.len();
        let variant_goes = matches!(turn % 4, 1 | 2);
        if !variant_goes {
            choice.stopwatch = self.general.start(shape);
        }
        if choice.stopwatch.is_none() {
            choice.stopwatch = self.variant.start(shape);
            choice.variant = choice.stopwatch.as_ref().map(|_| self.code.clone());
        }
        choice.stopwatch = choice
            .stopwatch
            .take()
            .or_else(|| self.general.start(shape));
    }

    fn ratio(&self) -> Option<f64> {
        let each_item = |seconds, items| seconds / items;
        Some(self.variant.median(each_item)? / self.general.median(each_item)?)
    }
}
