//! The tuner, with made-up times.

use std::cell::RefCell;
use std::time::Duration;

use isa_abi::{ARGUMENTS_OFFSET, Arg, ArgKind};
use isa_compiler::{Assumptions, Extent};
use katydid_engine::NdRange;

use super::first::{FirstVariants, LEAST_WORK_ITEMS, MAX_FIRST_BUILDS};
use super::shape::Shape;
use super::tuner::{MAX_BUILDS, Progress, Tuner, Workshop};

/// A variant's code is its assumptions.
#[derive(Default)]
struct Orders(RefCell<Vec<Assumptions>>);

impl Workshop for Orders {
    type Order = Assumptions;
    type Code = Assumptions;

    fn order(&self, assumptions: &Assumptions) -> Option<Assumptions> {
        self.0.borrow_mut().push(assumptions.clone());
        Some(assumptions.clone())
    }

    fn collect(&self, order: &mut Assumptions) -> Progress<Assumptions> {
        Progress::Done(order.clone())
    }

    fn report(&self, _: &Assumptions, _: f64, _: bool) {}
}

/// A kernel of six integers, whose general code and variants take so many microseconds.
struct Rig {
    tuner: Tuner<Orders>,
    orders: Orders,
    times: [u64; 2],
    range: NdRange,
}

impl Rig {
    fn new(general: u64, variant: u64) -> Self {
        Self {
            tuner: Tuner::default(),
            orders: Orders::default(),
            times: [general, variant],
            range: NdRange {
                dims: 1,
                offset: [0; 3],
                global: [256, 1, 1],
                local: [64, 1, 1],
            },
        }
    }

    fn launch(&mut self, values: [u32; 6]) -> Option<Assumptions> {
        let args = [Arg {
            kind: ArgKind::Value { size: 24 },
            offset: ARGUMENTS_OFFSET,
            name: String::new(),
            type_name: String::new(),
            is_const: false,
            is_restrict: false,
            is_volatile: false,
        }];
        let shape = Shape {
            args: &args,
            range: &self.range,
            arguments: bytemuck::cast_slice(&values),
            buffers: &[],
        };
        let choice = self.tuner.choose(&shape, &self.orders);
        if let Some(watch) = choice.stopwatch {
            let time = self.times[usize::from(choice.variant.is_some())];
            watch.set(Duration::from_micros(time)).unwrap();
        }
        for &(offset, word) in choice.variant.iter().flat_map(|assumed| &assumed.words) {
            assert_eq!(values[(offset - ARGUMENTS_OFFSET) as usize / 4], word);
        }
        choice.variant
    }

    /// How many launches went to a variant.
    fn repeat(&mut self, count: u32, values: impl Fn(u32) -> [u32; 6]) -> usize {
        (0..count).filter_map(|i| self.launch(values(i))).count()
    }

    fn builds(&self) -> usize {
        self.orders.0.borrow().len()
    }
}

#[test]
fn a_faster_variant_is_kept_for_what_stays_the_same() {
    let mut rig = Rig::new(5000, 4000);
    rig.repeat(40, |i| [7, i, 0, 0, 0, 0]);
    let kept = rig.launch([7, 999, 0, 0, 0, 0]).expect("a variant");
    assert_eq!((kept.words.len(), rig.builds()), (5, 1));
    assert_eq!(kept.group_size, Some([64, 1, 1]));
    assert_eq!(kept.extent, Extent::Groups([4, 1, 1]));
}

#[test]
fn a_variant_runs_only_where_its_assumptions_hold() {
    let changes: [fn(&mut NdRange); 4] = [
        |range| range.local[0] = 32,
        |range| range.global[0] = 512,
        |range| range.global[0] = 250,
        |range| range.offset[0] = 64,
    ];
    let mut rig = Rig::new(5000, 4000);
    rig.repeat(40, |_| [0; 6]);
    assert_eq!(rig.launch([0, 0, 0, 0, 0, 1]), None);
    let usual = rig.range;
    for change in changes {
        change(&mut rig.range);
        assert_eq!(rig.launch([0; 6]), None);
        rig.range = usual;
        assert!(rig.launch([0; 6]).is_some());
    }
}

#[test]
fn a_slower_variant_is_dropped_and_not_built_again() {
    let mut rig = Rig::new(5000, 5000);
    assert_eq!(rig.repeat(10_000, |_| [0; 6]), 5);
    assert_eq!(rig.builds(), 1);
}

#[test]
fn short_or_rare_launches_get_no_variant() {
    for (microseconds, count) in [(10, 100_000), (100, 100)] {
        let mut rig = Rig::new(microseconds, 1);
        rig.repeat(count, |_| [0; 6]);
        assert_eq!(rig.builds(), 0);
    }
}

#[test]
fn builds_are_bounded() {
    let mut rig = Rig::new(5000, 4000);
    for changed in 0..6 {
        rig.repeat(50_000, |_| std::array::from_fn(|at| (at < changed).into()));
    }
    assert_eq!(rig.builds(), MAX_BUILDS);
}

#[test]
fn only_large_launches_get_first_variants_and_only_a_few() {
    let (mut first, mut builds) = (FirstVariants::default(), 0);
    let mut launch = |items: usize, group: u32, offset| {
        let range = NdRange {
            dims: 1,
            offset: [offset, 0, 0],
            global: [items as u64, 1, 1],
            local: [group, 1, 1],
        };
        let shape = Shape {
            args: &[],
            range: &range,
            arguments: &[],
            buffers: &[],
        };
        let variant = first.choose(&shape, |assumed| {
            builds += 1;
            Some(assumed.clone())
        });
        assert!(variant.iter().all(|assumed| shape.meets(assumed)));
        variant.map(|assumed| (assumed.group_size.map(|size| size[0]), assumed.extent))
    };
    let large = LEAST_WORK_ITEMS;
    assert_eq!(launch(large / 2, 64, 0), None);
    assert_eq!(launch(large, 64, 0), Some((Some(64), Extent::Small)));
    assert_eq!(launch(64, 64, 0), Some((Some(64), Extent::Small)));
    assert_eq!(launch(large, 64, 1), Some((Some(64), Extent::Any)));
    assert_eq!(launch(large, 32, 0), None);
    assert_eq!(builds, MAX_FIRST_BUILDS);
}
