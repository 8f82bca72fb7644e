//! Answers "why is my program stuck?": which commands are held, by which chain, behind which user
//! event.

use std::collections::{HashMap, HashSet};
use std::fmt::{self, Write};
use std::time::{Duration, Instant};

use crate::Work;
use crate::dispatch::Duty;
use crate::graph::{Graph, NodeId};
use crate::sharing::Gate;
use crate::turn::{Label, Node};

const LISTED_ROOTS: usize = 4;
/// Longer lists lose their middle.
const LISTED_NODES: usize = 8;

impl Node {
    /// The kernel's name for a launch.
    pub fn name(&self) -> &str {
        match (self.task.as_ref().map(|task| &task.duty), self.label) {
            (Some(Duty::Work(Work::Launch(launch))), _) => {
                &launch.module.program.kernels[launch.kernel].name
            }
            (_, Label::Command { name, .. }) => name,
            (_, Label::UserEvent { .. }) => "user event",
            (_, Label::Finish { .. }) => "finish",
            (_, Label::Gate(Gate::Signal)) => "a semaphore",
            (_, Label::Gate(Gate::Fence)) => "an imported fence",
            (_, Label::Internal) => "transfer",
        }
    }
}

impl fmt::Display for Node {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_launch = self
            .task
            .as_ref()
            .is_some_and(|task| matches!(task.duty, Duty::Work(Work::Launch(_))));
        let (kind, name) = (if is_launch { "kernel " } else { "" }, self.name());
        match self.label {
            Label::Command { number, queue, .. } => {
                write!(formatter, "command {number} ({kind}{name}, queue {queue})")
            }
            Label::UserEvent { number } => write!(formatter, "{name} {number}"),
            Label::Finish { queue } => write!(formatter, "the {name} of queue {queue}"),
            Label::Gate(_) => formatter.write_str(name),
            Label::Internal => write!(formatter, "a {name}"),
        }
    }
}

/// Watches one wait. Work that is merely slow has no unset user event behind it, and is not reported.
pub(crate) struct StallWatch {
    limit: Duration,
    /// How many nodes the wait depended on, and since when.
    unchanged: Option<(usize, Instant)>,
    next_check: Instant,
    is_reported: bool,
}

impl StallWatch {
    pub fn new(limit: Duration) -> Self {
        Self {
            limit,
            unchanged: None,
            next_check: Instant::now(),
            is_reported: false,
        }
    }

    pub fn interval(&self) -> Duration {
        self.limit / 8
    }

    /// The report, once for each time that the wait stops making progress.
    pub fn check(&mut self, graph: &Graph<Node>, awaited: NodeId) -> Option<String> {
        let now = Instant::now();
        if now < self.next_check {
            return None;
        }
        self.next_check = now + self.interval();
        let ancestry = Ancestry::of(graph, awaited);
        let since = match self.unchanged {
            Some((count, since)) if count == ancestry.nodes.len() => since,
            _ => {
                (self.unchanged, self.is_reported) = (Some((ancestry.nodes.len(), now)), false);
                now
            }
        };
        let roots: Vec<_> = ancestry
            .nodes
            .iter()
            .copied()
            .filter(|&id| graph.is_unset(id))
            .collect();
        if self.is_reported || now - since < self.limit || roots.is_empty() {
            return None;
        }
        self.is_reported = true;

        let mut text = format!(
            "a wait for {} has made no progress for {:.1?}.",
            graph[awaited], self.limit
        );
        for &root in roots.iter().take(LISTED_ROOTS) {
            let chain: Vec<_> =
                std::iter::successors(Some(root), |id| ancestry.towards_waiter.get(id).copied())
                    .collect();
            let _ = write!(text, "\n  {} has not been set.", graph[root]);
            if chain.len() > 1 {
                let _ = write!(text, "\n    chain: {}", list(graph, &chain, " -> "));
            }
            text += &describe_held(graph, root);
        }
        if roots.len() > LISTED_ROOTS {
            let _ = write!(
                text,
                "\n  {} more user events hold it too.",
                roots.len() - LISTED_ROOTS
            );
        }
        Some(text)
    }
}

pub(crate) fn describe_abandoned(graph: &Graph<Node>, user_event: NodeId) -> String {
    let held = describe_held(graph, user_event);
    format!(
        "{} was released without being set, so the work behind it will never run.{held}",
        graph[user_event]
    )
}

pub(crate) fn ancestors(graph: &Graph<Node>, id: NodeId) -> Vec<NodeId> {
    Ancestry::of(graph, id).nodes
}

/// All that a node waits for, itself included, nearest first.
struct Ancestry {
    nodes: Vec<NodeId>,
    towards_waiter: HashMap<NodeId, NodeId>,
}

impl Ancestry {
    fn of(graph: &Graph<Node>, awaited: NodeId) -> Self {
        let mut ancestry = Self {
            nodes: vec![awaited],
            towards_waiter: HashMap::new(),
        };
        let mut next = 0;
        while let Some(&id) = ancestry.nodes.get(next) {
            for before in graph.predecessors(id) {
                ancestry.towards_waiter.entry(before).or_insert_with(|| {
                    ancestry.nodes.push(before);
                    id
                });
            }
            next += 1;
        }
        ancestry
    }
}

fn describe_held(graph: &Graph<Node>, root: NodeId) -> String {
    let (mut held, mut seen, mut next) = (vec![root], HashSet::new(), 0);
    while let Some(&id) = held.get(next) {
        held.extend(graph.successors(id).filter(|&after| seen.insert(after)));
        next += 1;
    }
    held.retain(|&id| {
        matches!(graph[id].label, Label::Command { .. }) && !graph[id].record.status().has_ended()
    });
    match held.len() {
        0 => String::new(),
        1 => format!("\n    it holds 1 command: {}", graph[held[0]]),
        count => format!(
            "\n    it holds {count} commands: {}",
            list(graph, &held, ", ")
        ),
    }
}

fn list(graph: &Graph<Node>, nodes: &[NodeId], separator: &str) -> String {
    let name = |&id: &NodeId| graph[id].to_string();
    let names: Vec<_> = if nodes.len() <= LISTED_NODES {
        nodes.iter().map(name).collect()
    } else {
        let (first, last) = (
            &nodes[..LISTED_NODES / 2],
            &nodes[nodes.len() - LISTED_NODES / 2..],
        );
        let gap = format!("{} more", nodes.len() - LISTED_NODES);
        first
            .iter()
            .map(name)
            .chain([gap])
            .chain(last.iter().map(name))
            .collect()
    };
    names.join(separator)
}
