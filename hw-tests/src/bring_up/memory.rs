//! Allocating, binding and mapping.

use kmd_ioctl::{Domain, KERNEL_RANGE_END, LARGE_PAGE};

use crate::cases;
use crate::clients::{assert_same, noise};
use crate::ladder::{Outcome, Rung};
use crate::rig::{Rig, open_device};

pub fn rung() -> Rung {
    Rung::new(
        "memory",
        "host and video memory can be allocated, bound and mapped",
        cases![
            mapped_blocks_keep_their_own_bytes,
            a_freed_address_can_be_bound_again
        ],
    )
}

fn mapped_blocks_keep_their_own_bytes() -> Outcome {
    let rig = Rig::open()?;
    let mut written = Vec::new();
    for (seed, domain) in (0..).zip([Domain::Host, Domain::VideoMapped].repeat(2)) {
        let block = rig.allocate(domain, 2 * LARGE_PAGE)?;
        let bytes = noise::<u8>(seed, 4096);
        for offset in [0, block.size - 4096] {
            block.write(offset, &bytes);
        }
        written.push((block, bytes));
    }
    for (block, bytes) in written {
        assert_same(&block.read(0, 4096), &bytes, "the first page");
        assert_same(
            &block.read(block.size - 4096, 4096),
            &bytes,
            "the last page",
        );
    }
    Ok(())
}

fn a_freed_address_can_be_bound_again() -> Outcome {
    let device = open_device()?;
    for address in [1 << 33, KERNEL_RANGE_END + (1 << 33)] {
        for domain in [
            Domain::Video,
            Domain::Host,
            Domain::VideoMapped,
            Domain::Video,
        ] {
            let memory = device.allocate(domain, address, LARGE_PAGE)?;
            assert_eq!(memory.cpu().is_some(), domain != Domain::Video);
        }
    }
    Ok(())
}
