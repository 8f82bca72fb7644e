//! The timeline, in the Chrome trace format that Perfetto opens.
//!
//! Each record is written as it happens, together with the array's closing bracket, which the next
//! one overwrites. So the file is whole however the program ends, and work that never ran shows as
//! an open span.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::event::Record;
use crate::graph::{Graph, NodeId};
use crate::schedule::LaneId;
use crate::turn::{Label, Node};
use crate::{Event, Gpu, Status, Times};

/// A row of the timeline. The format calls its group a process and itself a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Track {
    group: u64,
    row: u64,
}

const USER_EVENTS: Track = Track { group: 1, row: 1 };
const FIRST_GPU_GROUP: u64 = 100;
const FIRST_QUEUE_GROUP: u64 = 1000;
/// Arrows attach to slices, so instants are given this many microseconds.
const SHORTEST_SLICE: f64 = 0.002;

/// A point inside the slice of an event that has ended, for arrows to start from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Anchor {
    track: Track,
    microseconds: f64,
}

pub(crate) struct TracedTask {
    pub lane: Option<LaneId>,
    enqueued: f64,
    dependencies: Vec<Arc<Record>>,
}

pub(crate) struct Trace {
    path: PathBuf,
    /// Opened by the first record, so that a process that runs nothing leaves the file alone.
    writer: Mutex<Option<Writer>>,
}

struct Writer {
    file: Option<File>,
    length: u64,
    origin: Instant,
    /// Each GPU's clock at `origin`.
    gpu_origins: HashMap<usize, u64>,
    /// For each group, when the last slice on each of its rows for host work ends.
    row_ends: HashMap<u64, Vec<f64>>,
    named: HashSet<Track>,
    arrows: u64,
}

impl Trace {
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            writer: Mutex::default(),
        }
    }

    pub fn added(&self, graph: &mut Graph<Node>, id: NodeId, waits: &[Event]) {
        let Some((track, number)) = span_of(graph[id].label) else {
            return;
        };
        let mut dependencies: Vec<_> = graph
            .predecessors(id)
            .map(|before| graph[before].record.clone())
            .collect();
        dependencies.extend(waits.iter().map(|event| event.0.clone()));
        dependencies.sort_by_key(Arc::as_ptr);
        dependencies.dedup_by_key(|record| Arc::as_ptr(record));
        self.write(|writer| {
            let enqueued = writer.now();
            writer.name(track, &group_name(graph[id].label), "");
            writer.span("b", track, number, &span_name(&graph[id]), enqueued);
            if let Some(task) = &mut graph[id].task {
                task.traced = Some(Box::new(TracedTask {
                    lane: None,
                    enqueued,
                    dependencies,
                }));
            }
        });
    }

    pub fn ended(&self, node: &Node, status: Status, times: Option<Times>) {
        let Some((home, number)) = span_of(node.label) else {
            return;
        };
        let traced = node.task.as_ref().and_then(|task| task.traced.as_deref());
        let gpu = &node.record.gpu;
        self.write(|writer| {
            let now = writer.now();
            let (start, end) = times.map_or((now, now), |times| (writer.place(gpu, times.start), writer.place(gpu, times.end)));
            let start = start.max(traced.map_or(0.0, |traced| traced.enqueued));
            let duration = (end - start).max(SHORTEST_SLICE);
            writer.span("e", home, number, &span_name(node), start);

            let mut track = writer.free_row(home.group, start, start + duration);
            writer.name(track, &group_name(node.label), if home == USER_EVENTS { "set" } else { "running" });
            let slice = |track: Track| {
                json!({"ph": "X", "cat": "running", "name": node.name(), "pid": track.group, "tid": track.row, "ts": start,
                       "dur": duration, "args": {"what": node.to_string(), "status": format!("{status:?}")}})
            };
            writer.record(&slice(track));
            if let Some(lane) = traced.and_then(|traced| traced.lane).filter(|_| times.is_some()) {
                let group = FIRST_GPU_GROUP + gpu.index as u64;
                track = Track { group, row: row_id(group, lane.index()) };
                writer.name(track, &format!("GPU {}: {}", gpu.index, gpu.info().name), &lane.to_string());
                writer.record(&slice(track));
            }

            let inset = SHORTEST_SLICE / 2.0;
            node.record.anchor.get_or_init(|| Anchor { track, microseconds: start + duration - inset });
            for from in traced.iter().flat_map(|traced| &traced.dependencies).filter_map(|record| record.anchor.get()) {
                writer.arrow(*from, Anchor { track, microseconds: start + inset });
            }
        });
    }

    fn write(&self, records: impl FnOnce(&mut Writer)) {
        let open = || {
            let file = File::create(&self.path);
            Writer {
                file: file
                    .inspect_err(|error| {
                        log::warn!("cannot write the trace to {}: {error}", self.path.display())
                    })
                    .ok(),
                length: 0,
                origin: Instant::now(),
                gpu_origins: HashMap::new(),
                row_ends: HashMap::new(),
                named: HashSet::new(),
                arrows: 0,
            }
        };
        records(self.writer.lock().get_or_insert_with(open));
    }
}

/// Where the node's time of being held is drawn, and the span's number there.
fn span_of(label: Label) -> Option<(Track, u64)> {
    match label {
        Label::UserEvent { number } => Some((USER_EVENTS, number)),
        Label::Command { number, queue, .. } => {
            let group = FIRST_QUEUE_GROUP + queue;
            Some((Track { group, row: group }, number))
        }
        Label::Finish { .. } | Label::Gate(_) | Label::Internal => None,
    }
}

fn span_name(node: &Node) -> String {
    match node.label {
        Label::UserEvent { .. } => format!("{node} unset"),
        _ => format!("{} held", node.name()),
    }
}

fn group_name(label: Label) -> String {
    match label {
        Label::Command { queue, .. } => format!("Queue {queue}"),
        _ => "User events".into(),
    }
}

/// Viewers want row numbers to be unique across groups.
fn row_id(group: u64, index: usize) -> u64 {
    (group << 12) + index as u64
}

impl Writer {
    fn now(&self) -> f64 {
        self.origin.elapsed().as_secs_f64() * 1e6
    }

    /// The place on the timeline of a reading of `gpu`'s clock.
    fn place(&mut self, gpu: &Gpu, time: u64) -> f64 {
        let elapsed = self.origin.elapsed().as_nanos() as u64;
        let origin = *self
            .gpu_origins
            .entry(gpu.index)
            .or_insert_with(|| gpu.time().wrapping_sub(elapsed));
        time.wrapping_sub(origin) as i64 as f64 / 1e3
    }

    /// Slices of one row must not overlap, so a queue that runs several commands at once has several.
    fn free_row(&mut self, group: u64, start: f64, end: f64) -> Track {
        let ends = self.row_ends.entry(group).or_default();
        let index = ends
            .iter()
            .position(|&last| last <= start)
            .unwrap_or(ends.len());
        ends.resize(ends.len().max(index + 1), 0.0);
        ends[index] = end;
        Track {
            group,
            row: row_id(group, index),
        }
    }

    fn name(&mut self, track: Track, group: &str, row: &str) {
        if self.named.insert(track) {
            for (key, name) in [("process_name", group), ("thread_name", row)]
                .into_iter()
                .filter(|(_, name)| !name.is_empty())
            {
                self.record(&json!({"ph": "M", "name": key, "pid": track.group, "tid": track.row, "args": {"name": name}}));
            }
        }
    }

    fn span(&mut self, phase: &str, track: Track, number: u64, name: &str, at: f64) {
        let id = json!({"local": format!("{number:#x}")});
        self.record(&json!({"ph": phase, "cat": "held", "name": name, "id2": id, "pid": track.group, "tid": track.row, "ts": at}));
    }

    fn arrow(&mut self, from: Anchor, to: Anchor) {
        self.arrows += 1;
        for (
            phase,
            Anchor {
                track,
                microseconds,
            },
        ) in [("s", from), ("f", to)]
        {
            self.record(&json!({"ph": phase, "bp": "e", "cat": "dependency", "name": "waits", "id": self.arrows,
                                "pid": track.group, "tid": track.row, "ts": microseconds}));
        }
    }

    fn record(&mut self, record: &Value) {
        const CLOSING: &str = "\n]\n";
        let Some(file) = &self.file else { return };
        let text = format!(
            "{}\n{record}{CLOSING}",
            if self.length == 0 { "[" } else { "," }
        );
        if let Err(error) = file.write_all_at(text.as_bytes(), self.length) {
            log::warn!("the trace ends here: {error}");
            self.file = None;
        }
        self.length += (text.len() - CLOSING.len()) as u64;
    }
}
