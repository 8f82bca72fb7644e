//! The graph beside a reference that keeps every edge and recomputes everything.

use super::*;

/// Drives a graph whose payloads are indices into `outcomes`.
#[derive(Default)]
struct Driver {
    graph: Graph<usize>,
    ids: Vec<NodeId>,
    outcomes: Vec<Option<Outcome>>,
    ready: Vec<NodeId>,
}

impl Driver {
    fn user(&mut self) -> usize {
        let id = self.graph.add_user_event(self.ids.len());
        self.added(id)
    }

    fn command(&mut self, queue: &mut QueueOrder, role: Role, list: &[usize]) -> usize {
        let failed = list.iter().any(|&entry| self.failed(entry));
        let list: Vec<_> = list.iter().map(|&entry| Some(self.ids[entry])).collect();
        let id = self
            .graph
            .add_command(self.ids.len(), queue, role, &list, failed);
        self.added(id)
    }

    fn added(&mut self, id: NodeId) -> usize {
        self.ids.push(id);
        self.outcomes.push(None);
        self.drain();
        self.ids.len() - 1
    }

    fn finish(&mut self, index: usize, outcome: Outcome) {
        self.graph.finish(self.ids[index], outcome);
        self.drain();
    }

    fn start(&mut self, index: usize) {
        self.graph.claim(self.ids[index]);
        self.graph.start(self.ids[index]);
        self.drain();
    }

    fn drain(&mut self) {
        while let Some(step) = self.graph.next_step() {
            match step {
                Step::Ready(id) => self.ready.push(id),
                Step::Running(id) => assert!(!self.graph.has_predecessors(id)),
                Step::Ended(id, outcome) => {
                    assert!(
                        self.outcomes[self.graph[id]].replace(outcome).is_none(),
                        "ended twice"
                    );
                }
            }
        }
    }

    fn is_ready(&self, index: usize) -> bool {
        self.graph.is_ready(self.ids[index]) && self.ready.contains(&self.ids[index])
    }

    fn failed(&self, index: usize) -> bool {
        matches!(self.outcomes[index], Some(Err(_)))
    }
}

const DONE: Outcome = Ok(Interval { start: 0, end: 0 });
const FAILED: Outcome = Err(Failure::User(-1));

#[test]
fn a_failure_breaks_no_order() {
    let (mut driver, mut queue) = (Driver::default(), QueueOrder::new(1, true));
    let (u1, u2) = (driver.user(), driver.user());
    let k1 = driver.command(&mut queue, Role::Command, &[u1]);
    let k2 = driver.command(&mut queue, Role::Command, &[u2]);
    driver.finish(u2, FAILED);
    let k3 = driver.command(&mut queue, Role::Command, &[]);
    assert!(driver.failed(k2) && !driver.is_ready(k3));
    driver.finish(u1, DONE);
    driver.start(k1);
    driver.finish(k1, DONE);
    assert!(driver.is_ready(k3));
}

#[test]
fn a_long_chain_fails_without_recursion_and_leaves_nothing() {
    let (mut driver, mut queue) = (Driver::default(), QueueOrder::new(1, false));
    let root = driver.user();
    let last = (0..200_000).fold(root, |last, _| {
        driver.command(&mut queue, Role::Marker, &[last])
    });
    driver.finish(root, FAILED);
    assert!(driver.failed(last));
    assert_eq!(
        (driver.graph.nodes.capacity(), driver.graph.backlog()),
        (0, 0)
    );
}

#[test]
fn a_node_starts_no_earlier_than_its_dependency_ends() {
    let (mut driver, mut queue) = (Driver::default(), QueueOrder::new(1, true));
    let nodes = [(); 2].map(|()| driver.command(&mut queue, Role::Command, &[]));
    nodes.iter().for_each(|&node| driver.start(node));
    driver.finish(nodes[1], Ok(Interval { start: 15, end: 30 }));
    assert_eq!(driver.outcomes[nodes[1]], None);
    driver.finish(nodes[0], Ok(Interval { start: 10, end: 20 }));
    assert_eq!(
        driver.outcomes[nodes[1]],
        Some(Ok(Interval { start: 20, end: 30 }))
    );
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Pending,
    Started,
    Complete,
    Failed,
}

#[derive(Default)]
struct Expected {
    queue: Option<usize>,
    is_barrier: bool,
    list: Vec<usize>,
    order: Vec<usize>,
    state: State,
}

#[derive(Default)]
struct Reference(Vec<Expected>);

impl Reference {
    fn command(&mut self, queue: usize, in_order: bool, role: Role, list: &[usize]) {
        let is_barrier = role == Role::Barrier;
        let follows_all = in_order || (role != Role::Command && list.is_empty());
        let order = (0..self.0.len()).filter(|&index| {
            let earlier = &self.0[index];
            earlier.queue == Some(queue)
                && (follows_all || earlier.is_barrier || (is_barrier && list.contains(&index)))
        });
        let failed = list
            .iter()
            .any(|&entry| self.0[entry].state == State::Failed);
        let state = if failed {
            State::Failed
        } else {
            State::Pending
        };
        self.0.push(Expected {
            queue: Some(queue),
            is_barrier,
            list: list.into(),
            order: order.collect(),
            state,
        });
    }

    fn fail(&mut self, origin: usize) {
        let mut reached = vec![origin];
        for (index, node) in self.0.iter_mut().enumerate() {
            let list = node.list.iter().filter(|_| node.state != State::Failed);
            if index == origin
                || node
                    .order
                    .iter()
                    .chain(list)
                    .any(|earlier| reached.contains(earlier))
            {
                node.state = State::Failed;
                reached.push(index);
            }
        }
    }

    fn is_gone(&self, index: usize) -> bool {
        let mut gone = Vec::new();
        for node in &self.0[..=index] {
            let ended = matches!(node.state, State::Complete | State::Failed);
            gone.push(ended && node.order.iter().all(|&earlier| gone[earlier]));
        }
        gone[index]
    }

    fn before(&self, index: usize) -> impl Iterator<Item = usize> {
        self.0[index]
            .list
            .iter()
            .chain(&self.0[index].order)
            .copied()
    }

    fn is_ready(&self, index: usize) -> bool {
        let node = &self.0[index];
        let needs_no_host =
            |earlier: usize| self.0[earlier].state == State::Started || self.is_gone(earlier);
        node.queue.is_some()
            && node.state == State::Pending
            && self.before(index).all(needs_no_host)
    }
}

#[test]
fn random_programs_agree_with_the_reference() {
    for seed in 0..1500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut driver, mut reference) = (Driver::default(), Reference::default());
        let mut queues = [
            QueueOrder::new(1, true),
            QueueOrder::new(2, false),
            QueueOrder::new(3, false),
        ];
        for _ in 0..60 {
            let count = reference.0.len();
            let index = random.usize(..count.max(1));
            match random.u8(..8) {
                choice if choice == 0 || count == 0 => {
                    driver.user();
                    reference.0.push(Expected::default());
                }
                1 | 2 => {
                    let queue = random.usize(..queues.len());
                    let role = [Role::Command, Role::Command, Role::Marker, Role::Barrier]
                        [random.usize(..4)];
                    let list: Vec<_> = (0..random.usize(..3))
                        .map(|_| random.usize(..count))
                        .collect();
                    driver.command(&mut queues[queue], role, &list);
                    reference.command(queue, queue == 0, role, &list);
                }
                _ if reference.is_ready(index) => {
                    driver.start(index);
                    reference.0[index].state = State::Started;
                }
                choice => {
                    let Expected { queue, state, .. } = reference.0[index];
                    let is_unset = queue.is_none() && state == State::Pending;
                    if is_unset && choice == 3 {
                        driver.finish(index, FAILED);
                        reference.fail(index);
                    } else if is_unset
                        || (state == State::Started
                            && reference
                                .before(index)
                                .all(|earlier| reference.is_gone(earlier)))
                    {
                        driver.finish(index, DONE);
                        reference.0[index].state = State::Complete;
                    }
                }
            }
            for (index, node) in reference.0.iter().enumerate() {
                assert_eq!(
                    driver.failed(index),
                    node.state == State::Failed,
                    "seed {seed}, node {index}"
                );
                assert_eq!(
                    driver.outcomes[index] == Some(DONE),
                    node.state == State::Complete,
                    "seed {seed}, node {index}"
                );
                let ready = reference.is_ready(index);
                // A failed command lets its followers go only when all before it are gone.
                let behind_a_failure = reference.0.iter().any(|node| node.state == State::Failed);
                assert!(
                    ready == driver.is_ready(index)
                        || (ready
                            && behind_a_failure
                            && driver.graph.has_predecessors(driver.ids[index])),
                    "seed {seed}, node {index}"
                );
            }
        }
    }
}

#[test]
fn after_any_device_fault_every_node_ends_once_and_dependants_fail() {
    for seed in 0..1500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut driver = Driver::default();
        let mut queues = [QueueOrder::new(1, true), QueueOrder::new(2, false)];
        let (mut lists, mut started) = (Vec::new(), Vec::new());
        while lists.len() < 20 || !started.is_empty() || !driver.ready.is_empty() {
            match random.u8(..3) {
                0 if lists.len() < 20 => {
                    let list: Vec<_> = (0..random.usize(..3).min(lists.len()))
                        .map(|_| random.usize(..lists.len()))
                        .collect();
                    let role = [Role::Command, Role::Barrier][random.usize(..2)];
                    driver.command(&mut queues[random.usize(..2)], role, &list);
                    lists.push(list);
                }
                1 => {
                    if let Some(id) = driver.ready.pop().filter(|&id| driver.graph.is_ready(id)) {
                        started.push(driver.graph[id]);
                        driver.start(driver.graph[id]);
                    }
                }
                _ if !started.is_empty() => {
                    let node = started.swap_remove(random.usize(..started.len()));
                    driver.finish(
                        node,
                        if random.u8(..6) == 0 {
                            Err(Failure::DeviceFault)
                        } else {
                            DONE
                        },
                    );
                }
                _ => {}
            }
        }
        assert!(
            driver.graph.nodes.is_empty() && driver.outcomes.iter().all(Option::is_some),
            "seed {seed}"
        );
        for (node, list) in lists.iter().enumerate() {
            assert!(
                driver.failed(node) || !list.iter().any(|&entry| driver.failed(entry)),
                "seed {seed}"
            );
        }
    }
}
