//! Commands that are recorded once and replayed as one.
//!
//! Each run of steps that a channel can do alone becomes a [`Script`]. Any other step, such as a
//! kernel that prints, is an ordinary command between them.

use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::schedule::{Plan, Script, Shader};
use crate::{Gpu, Result, Scope, Work};

/// A step of more pieces would make a script too large.
const MAX_SCRIPTED_PIECES: u64 = 1024;

pub struct Step {
    /// Neither [`Work::Host`] nor a migration, which cannot be repeated.
    pub work: Work,
    /// How many of the first steps must have ended before it starts.
    pub after: usize,
}

enum Part {
    Script(Arc<Script>),
    /// The step of this index.
    Alone(usize),
}

pub struct Recording {
    gpu: Arc<Gpu>,
    rehearses: bool,
    state: Mutex<State>,
}

struct State {
    steps: Vec<Step>,
    /// `None` until the recording is finished, and while a kernel has yet to be rehearsed, or timed
    /// against a job timeout. Replays then run each step alone, which does both.
    parts: Option<Vec<Part>>,
}

impl Recording {
    pub fn new(scope: &Scope, gpu: &Arc<Gpu>) -> Arc<Self> {
        Arc::new(Self {
            gpu: gpu.clone(),
            rehearses: scope.engine.rehearsals.is_some(),
            state: Mutex::new(State {
                steps: Vec::new(),
                parts: None,
            }),
        })
    }

    /// Fails only if a buffer cannot be allocated on the GPU, and then changes nothing.
    pub fn add(&self, step: Step) -> Result<()> {
        step.work.prepare(&self.gpu)?;
        self.state.lock().steps.push(step);
        Ok(())
    }

    /// Writes the scripts. No step may be added afterwards, unless this fails.
    pub fn finish(&self) -> Result<()> {
        let mut state = self.state.lock();
        state.parts = self.divide(&state.steps)?;
        Ok(())
    }

    /// The commands of one replay, each to follow the last. They need `self` to stay alive.
    pub(crate) fn commands(&self) -> Result<SmallVec<[Work; 1]>> {
        let State { steps, parts } = &mut *self.state.lock();
        let has_overrun = |part: &Part| matches!(part, Part::Script(it) if it.has_overrun());
        if parts.take_if(|it| it.iter().any(has_overrun)).is_none() && parts.is_none() {
            *parts = self.divide(steps)?;
        }
        Ok(match parts {
            Some(parts) => (parts.iter())
                .map(|part| match part {
                    Part::Script(script) => Work::Replay(script.clone()),
                    Part::Alone(index) => steps[*index].work.again(),
                })
                .collect(),
            None => steps.iter().map(|step| step.work.again()).collect(),
        })
    }

    fn divide(&self, steps: &[Step]) -> Result<Option<Vec<Part>>> {
        let gpu = &*self.gpu;
        let plans = Vec::from_iter(steps.iter().map(|it| Plan::of_work(&it.work, gpu, || true)));
        let is_untimed = |plan: &Plan| plan.duration().is_none();
        let lacks_rehearsal = |(step, plan): (&Step, &Option<Plan>)| {
            plan.as_ref()
                .is_some_and(|it| it.lacks_rehearsal(&step.work))
        };
        if (gpu.info().job_timeout.is_some() && plans.iter().flatten().any(is_untimed))
            || (self.rehearses && steps.iter().zip(&plans).any(lacks_rehearsal))
        {
            return Ok(None);
        }
        let (mut parts, mut script) = (Vec::new(), None::<Script>);
        let close = |script: &mut Option<Script>| {
            let finished = script.take().map(|it| it.finish(gpu).map(Part::Script));
            finished.transpose()
        };
        for (index, (step, plan)) in steps.iter().zip(&plans).enumerate() {
            match plan {
                Some(plan) if !plan.needs_host() && plan.pieces() <= MAX_SCRIPTED_PIECES => {
                    (script.get_or_insert_default()).add(index, step.after, &step.work, plan, gpu)
                }
                None if matches!(step.work, Work::Nothing) => {}
                _ => {
                    parts.extend(close(&mut script)?);
                    parts.push(Part::Alone(index));
                }
            }
        }
        parts.extend(close(&mut script)?);
        Ok(Some(parts))
    }
}

impl Work {
    /// Makes sure of all that the work needs on `gpu`. No lock should be held.
    pub(crate) fn prepare(&self, gpu: &Arc<Gpu>) -> Result<()> {
        Shader::prepare(self, gpu);
        (self.accesses()).try_for_each(|access| access.storage.address(gpu).map(drop))
    }

    fn again(&self) -> Self {
        match self {
            Self::Launch(launch) => Self::Launch(launch.clone()),
            Self::Copy { from, to, extent } => Self::Copy {
                from: from.clone(),
                to: to.clone(),
                extent: *extent,
            },
            Self::Fill { to, pattern } => Self::Fill {
                to: to.clone(),
                pattern: pattern.clone(),
            },
            &Self::Read {
                ref from,
                to,
                extent,
            } => Self::Read {
                from: from.clone(),
                to,
                extent,
            },
            &Self::Write {
                from,
                ref to,
                extent,
            } => Self::Write {
                from,
                to: to.clone(),
                extent,
            },
            &Self::HostCopy { from, to, extent } => Self::HostCopy { from, to, extent },
            Self::Nothing => Self::Nothing,
            _ => unreachable!("no other work is recorded"),
        }
    }
}
