//! Puts what a variant may assume of its launches into its code.

use std::collections::BTreeMap;
use std::mem::offset_of;

use isa_abi::LaunchHeader;

use super::Context;
use crate::*;

pub fn specialise(f: &mut Function, _: &Context) -> bool {
    let Some(kernel) = &mut f.kernel else {
        return false;
    };
    let Some(assumed) = kernel.assumptions.take() else {
        return false;
    };
    for arg in &mut kernel.pointer_args {
        arg.restrict |= assumed.buffers_are_apart;
        if assumed.buffers_are_aligned {
            arg.align = arg.align.max(Assumptions::ALIGNMENT);
        }
    }
    let mut bytes = BTreeMap::new();
    let mut fix = |offset: usize, value: &[u8]| bytes.extend((offset..).zip(value.iter().copied()));
    for &(offset, word) in &assumed.words {
        fix(offset as usize, &word.to_le_bytes());
    }
    if let Some(size) = assumed.group_size {
        kernel.required_group_size = Some(size);
        kernel.has_partial_groups = false;
        kernel.most_groups = match assumed.extent {
            Extent::Any => None,
            Extent::Small => Some(size.map(|size| Extent::SMALL / size)),
            Extent::Groups(groups) => {
                for axis in 0..3 {
                    let count = u64::from(groups[axis]);
                    let items = count * u64::from(size[axis]);
                    let at = |field: usize| field + 8 * axis;
                    fix(
                        at(offset_of!(LaunchHeader, group_count)),
                        &count.to_le_bytes(),
                    );
                    fix(
                        at(offset_of!(LaunchHeader, global_size)),
                        &items.to_le_bytes(),
                    );
                }
                Some(groups)
            }
        };
    }
    f.rewrite(|b, _, inst| {
        let is_bank_load = matches!(inst.op, Op::Load(Access { narrow: None, .. }))
            && b.ty(inst.args[0]) == Type::Ptr(Space::Bank);
        let mut next = b.f.as_const(*inst.args.first().filter(|_| is_bank_load)?)? as usize;
        let constant = |&result: &Value| {
            let (ty, mut bits) = (b.ty(result), [0; 8]);
            for byte in &mut bits[..ty.bytes() as usize] {
                *byte = *bytes.get(&next)?;
                next += 1;
            }
            Some(b.constant(ty, u64::from_le_bytes(bits)))
        };
        inst.results.iter().map(constant).collect()
    });
    true
}
