//! The context, queues and kernels on which the event cases play.

use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use anyhow::Result;
use opencl_client::sys::{
    CL_COMPLETE, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROFILING_ENABLE, CL_QUEUED,
    CL_SUBMITTED,
};
use opencl_client::{Buffer, Context, Device, Event, Program, Queue, Waits};

use crate::clients::devices;
use crate::ladder::{Case, Outcome};

/// How long to wait for what must happen.
pub const PATIENCE: Duration = Duration::from_secs(60);
/// The status with which cases fail their user events.
pub const FAILED: i32 = -1234;

pub const IN_ORDER: u64 = 0;
pub const OUT_OF_ORDER: u64 = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
pub const PROFILING: u64 = CL_QUEUE_PROFILING_ENABLE;

pub struct Stage {
    pub devices: Vec<Device>,
    pub context: Context,
    pub program: Program,
    /// An in-order queue that no case holds up, for looking at results.
    pub observer: Queue,
    reports: Mutex<Receiver<String>>,
}

/// Two queues, which may be the same one.
pub struct Pair {
    pub queues: [Queue; 2],
    pub in_order: bool,
}

/// Each function that takes a stage, as one case on one device and another on two.
macro_rules! staged {
    ($($function:ident),* $(,)?) => {
        [$($crate::events::stage::on_one_and_two_devices(stringify!($function), $function)),*]
            .into_iter()
            .flatten()
    };
}
pub(super) use staged;

pub fn on_one_and_two_devices(name: &str, play: fn(&Stage) -> Outcome) -> [Case; 2] {
    [
        Case::new(name, move || play(&Stage::new()?)),
        Case::new(format!("{name}_on_two_devices"), move || {
            play(&Stage::on(2)?)
        })
        .with_simulated_gpus(2),
    ]
}

impl Stage {
    pub fn new() -> Result<Self> {
        Self::on(1)
    }

    pub fn on(device_count: usize) -> Result<Self> {
        let devices = devices(device_count)?;
        let (sender, reports) = mpsc::channel();
        // A report may come after the stage has gone.
        let context = Context::reporting(&devices, move |text| drop(sender.send(text.to_owned())))?;
        let program = context.build(include_str!("stage.cl"), "")?;
        let observer = context.queue(devices[0], IN_ORDER)?;
        Ok(Self {
            devices,
            context,
            program,
            observer,
            reports: Mutex::new(reports),
        })
    }

    /// A queue on the last device.
    pub fn queue(&self, properties: u64) -> Result<Queue> {
        Ok(self
            .context
            .queue(self.devices[self.devices.len() - 1], properties)?)
    }

    /// Both types of queue, as one queue and as two; with two devices, a queue on each.
    pub fn pairs(&self, properties: u64) -> Result<Vec<Pair>> {
        let mut pairs = Vec::new();
        for order in [IN_ORDER, OUT_OF_ORDER] {
            let (properties, in_order) = (properties | order, order == IN_ORDER);
            let queues = [
                self.context.queue(self.devices[0], properties)?,
                self.queue(properties)?,
            ];
            pairs.push(Pair { queues, in_order });
            if self.devices.len() == 1 {
                let queue = self.queue(properties)?;
                pairs.push(Pair {
                    queues: [queue.clone(), queue],
                    in_order,
                });
            }
        }
        Ok(pairs)
    }

    /// Plays on each pair, naming it first so that a failure's output says which it was.
    pub fn on_each_pair(&self, mut play: impl FnMut(&Pair) -> Outcome) -> Outcome {
        self.pairs(0)?.iter().try_for_each(|pair| {
            println!("{pair}");
            play(pair)
        })
    }

    /// The next thing that the context's callback is told.
    pub fn report(&self, patience: Duration) -> Result<String> {
        Ok(self
            .reports
            .lock()
            .expect("no panic")
            .recv_timeout(patience)?)
    }

    pub fn gate(&self) -> Result<Event> {
        Ok(self.context.user_event()?)
    }

    pub fn word(&self, value: u32) -> Result<Buffer> {
        Ok(self.context.buffer_copying(0, &[value])?)
    }

    pub fn value(&self, word: &Buffer) -> Result<u32> {
        Ok(self.observer.read_all(word, &[])?[0])
    }

    /// Launches a kernel that appends a decimal digit to `digits`.
    pub fn append(
        &self,
        queue: &Queue,
        digits: &Buffer,
        digit: u32,
        waits: Waits,
    ) -> Result<Event> {
        Ok(queue.launch(&self.program.kernel("append", &[digits, &digit])?, 1, waits)?)
    }

    /// Launches a kernel that shares nothing with any other.
    pub fn launch(&self, queue: &Queue, waits: Waits) -> Result<Event> {
        self.append(queue, &self.word(0)?, 1, waits)
    }

    /// Gives commands that were wrongly let go the time to show it, then checks that none has.
    #[track_caller]
    pub fn assert_held<'a>(&self, events: impl IntoIterator<Item = &'a Event>) -> Outcome {
        self.launch(&self.observer, &[])?.wait()?;
        for (index, event) in events.into_iter().enumerate() {
            let status = event.status()?;
            assert!(
                [CL_QUEUED, CL_SUBMITTED].contains(&status),
                "event {index} has status {status}"
            );
        }
        Ok(())
    }
}

impl Pair {
    pub fn is_one_queue(&self) -> bool {
        self.queues[0] == self.queues[1]
    }

    /// The queues by turns.
    pub fn queue(&self, turn: usize) -> &Queue {
        &self.queues[turn % 2]
    }

    pub fn finish(&self) -> Outcome {
        Ok(self.queues.iter().try_for_each(Queue::finish)?)
    }
}

impl fmt::Display for Pair {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = if self.is_one_queue() {
            "one queue"
        } else {
            "two queues"
        };
        write!(
            formatter,
            "{count}, {}",
            if self.in_order {
                "in order"
            } else {
                "out of order"
            }
        )
    }
}

#[track_caller]
pub fn assert_failed<'a>(events: impl IntoIterator<Item = &'a Event>) -> Outcome {
    for (index, event) in events.into_iter().enumerate() {
        let status = event.status()?;
        assert!(status < 0, "event {index} has status {status}");
    }
    Ok(())
}

#[track_caller]
pub fn assert_complete<'a>(events: impl IntoIterator<Item = &'a Event>) -> Outcome {
    for (index, event) in events.into_iter().enumerate() {
        assert_eq!(event.status()?, CL_COMPLETE, "event {index}");
    }
    Ok(())
}

/// Polls until `condition` holds.
pub fn eventually(mut condition: impl FnMut() -> Result<bool>) -> Outcome {
    let start = Instant::now();
    while !condition()? {
        anyhow::ensure!(start.elapsed() < PATIENCE, "it never happened");
        thread::sleep(Duration::from_micros(200));
    }
    Ok(())
}
