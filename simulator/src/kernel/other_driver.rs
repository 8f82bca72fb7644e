//! Fences and buffers that are not the simulated GPU's own, for tests of sharing.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;

use nix::errno::Errno;
use nix::sys::memfd::{MFdFlags, memfd_create};

use super::descriptors::{finish_sync_file, new_sync_file};
use super::real_syncobjs::{RealSyncobjs, VgemFence};
use crate::Config;

/// vgem, where the simulator runs on a real kernel. Elsewhere it makes the simulator's stand-ins.
pub struct OtherDriver(Option<RealSyncobjs>);

pub struct OtherFence(Maker);

enum Maker {
    Vgem { _until_dropped: VgemFence },
    StandIn(OwnedFd),
}

impl OtherDriver {
    pub fn open(config: &Config) -> io::Result<Self> {
        let nodes = config.real_syncobjs.as_ref();
        nodes.map(RealSyncobjs::open).transpose().map(Self)
    }

    pub fn is_vgem(&self) -> bool {
        self.0.is_some()
    }

    /// A pending fence, and its sync_file.
    pub fn fence(&self) -> nix::Result<(OtherFence, OwnedFd)> {
        let (maker, sync_file) = match &self.0 {
            Some(real) => real
                .new_fence()
                .map(|(_until_dropped, file)| (Maker::Vgem { _until_dropped }, file)),
            None => new_sync_file().map(|(ours, file)| (Maker::StandIn(ours), file)),
        }?;
        Ok((OtherFence(maker), sync_file))
    }

    /// A zeroed dma-buf that can be mapped. `bytes` is a multiple of the page size.
    pub fn buffer(&self, bytes: u32) -> io::Result<File> {
        let Some(real) = &self.0 else {
            let file = File::from(memfd_create(c"katydid-dma-buf", MFdFlags::MFD_CLOEXEC)?);
            return file.set_len(bytes.into()).map(|()| file);
        };
        Ok(real.new_dma_buf(bytes)?.into())
    }
}

impl OtherFence {
    /// vgem's fences carry no error.
    pub fn finish(self, result: Result<(), Errno>) {
        if let Maker::StandIn(ours) = self.0 {
            finish_sync_file(&ours, result);
        }
    }
}
