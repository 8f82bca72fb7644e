//! Merges neighbouring loads, and neighbouring stores, into wide ones where the address is known
//! to be aligned for them. Loads move up to the first of their group, stores down to the last.

use rustc_hash::FxHashMap;

use crate::analysis::{Alias, Cfg, Effects, Facts, Location};
use crate::edit::Replacements;
use crate::passes::Context;
use crate::*;

/// No access moves past more than this many others.
const MAX_DISTANCE: usize = 160;

#[derive(Clone, Copy)]
struct Member {
    /// Among the instructions of the block that are not pure.
    position: usize,
    id: InstId,
    access: Access,
    location: Location,
}

pub fn merge_accesses(f: &mut Function, context: &Context) -> bool {
    let cfg = Cfg::new(f);
    let mut changed = raise_alignments(f, &cfg, &Facts::new(context.locals, f, &cfg));
    // Loads first, and then stores against the new order: moving both at once could cross them.
    for is_store in [false, true] {
        let alias = Alias::new(f, &cfg);
        let mut replacements = Replacements::default();
        for &block in &cfg.rpo {
            let groups = find_groups(f, &alias, block, is_store);
            if !groups.is_empty() {
                merge_groups(
                    &mut Builder::new(f, block),
                    &groups,
                    is_store,
                    &mut replacements,
                );
                changed = true;
            }
        }
        replacements.apply(f);
    }
    changed
}

fn raise_alignments(f: &mut Function, cfg: &Cfg, facts: &Facts) -> bool {
    let mut changed = false;
    for id in cfg
        .rpo
        .iter()
        .flat_map(|&block| f[block].insts.clone())
        .collect::<Vec<_>>()
    {
        let Some(&pointer) = f[id].args.first() else {
            continue;
        };
        let known = 1 << facts.of(f, pointer).trailing_zeros().min(4);
        if let Op::Load(access) | Op::Store(access) = &mut f[id].op
            && access.align < known
        {
            access.align = known;
            changed = true;
        }
    }
    changed
}

fn find_groups(f: &Function, alias: &Alias, block: BlockId, is_store: bool) -> Vec<Vec<Member>> {
    let mut effects: Vec<Effects> = Vec::new();
    let mut members = Vec::new();
    let mut phase = 0;
    for &id in f[block].insts.iter().filter(|&&id| !f[id].op.is_pure()) {
        let (inst, position) = (&f[id], effects.len());
        effects.push(alias.effects(f, inst));
        phase += usize::from(effects[position].synchronises);
        let access = match (inst.op, is_store) {
            (Op::Load(access), false) | (Op::Store(access), true) => access,
            _ => continue,
        };
        let location = alias.location(f, inst.args[0], f.access_bytes(inst));
        if !access.volatile && access.narrow.is_none() && location.space != Space::Bank {
            let family = (
                phase,
                location.base,
                f.ty(f.accessed_values(inst)[0]).bits(),
            );
            members.push((
                family,
                Member {
                    position,
                    id,
                    access,
                    location,
                },
            ));
        }
    }
    members.sort_by_key(|(family, member)| (*family, member.location.offset));
    let mut groups = Vec::new();
    for family in members.chunk_by(|a, b| a.0 == b.0) {
        let mut rest: Vec<Member> = family.iter().map(|&(_, member)| member).collect();
        rest.dedup_by_key(|member| member.location.offset);
        let mut rest = &rest[..];
        while let Some(first) = rest.first() {
            let widths = [16, 8, 4, 2]
                .into_iter()
                .filter(|&bytes| first.location.bytes < bytes && bytes <= first.access.align);
            let group = widths
                .filter_map(|bytes| covering(rest, bytes))
                .find(|group| may_gather(group, &effects, is_store));
            groups.extend(group.map(<[_]>::to_vec));
            rest = &rest[group.map_or(1, <[_]>::len)..];
        }
    }
    groups
}

/// The first members, if they lie end to end and take exactly `bytes`.
fn covering(members: &[Member], bytes: u32) -> Option<&[Member]> {
    let mut covered = 0;
    for (i, member) in members.iter().enumerate() {
        if member.location.offset != members[0].location.offset.wrapping_add(covered.into()) {
            break;
        }
        covered += member.location.bytes;
        if covered >= bytes {
            return (covered == bytes).then(|| &members[..=i]);
        }
    }
    None
}

fn meeting_point(group: &[Member], is_store: bool) -> Member {
    let earliest_or_latest = group.iter().min_by_key(|member| {
        if is_store {
            !member.position
        } else {
            member.position
        }
    });
    *earliest_or_latest.expect("a group has members")
}

fn may_gather(group: &[Member], effects: &[Effects], is_store: bool) -> bool {
    let to = meeting_point(group, is_store).position;
    group.iter().all(|member| {
        let passed = if is_store {
            &effects[member.position + 1..=to]
        } else {
            &effects[to..member.position]
        };
        let is_in_the_way = |other: &Effects| {
            if is_store {
                other.may_touch(member.location)
            } else {
                !member.access.read_only && other.may_change(member.location)
            }
        };
        passed.len() <= MAX_DISTANCE && !passed.iter().any(is_in_the_way)
    })
}

fn merge_groups(
    b: &mut Builder,
    groups: &[Vec<Member>],
    is_store: bool,
    replacements: &mut Replacements,
) {
    let group_of: FxHashMap<InstId, &[Member]> = groups
        .iter()
        .flat_map(|group| group.iter().map(|member| (member.id, &group[..])))
        .collect();
    for id in std::mem::take(&mut b.f[b.block].insts) {
        let Some(&group) = group_of.get(&id) else {
            b.f[b.block].insts.push(id);
            continue;
        };
        if meeting_point(group, is_store).id != id {
            continue;
        }
        let values: Values = group
            .iter()
            .flat_map(|member| b.f.accessed_values(&b.f[member.id]))
            .copied()
            .collect();
        let access = Access {
            read_only: group.iter().all(|member| member.access.read_only),
            ..group[0].access
        };
        let (base, _) = b.f.base_and_offset(b.f[id].args[0]);
        let address = b.ptr_offset(base, group[0].location.offset);
        if is_store {
            b.store(address, &values, access);
        } else {
            let loaded = b.inst(
                Op::Load(access),
                Flags::empty(),
                &[address],
                &b.f.types(&values),
            );
            values
                .into_iter()
                .zip(loaded)
                .for_each(|(old, new)| replacements.set(old, new));
        }
    }
}
