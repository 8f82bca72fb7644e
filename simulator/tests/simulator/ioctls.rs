//! The simulated node's answers to calls that the back end never makes.

use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};

use bytemuck::Pod;
use kmd_ioctl::nouveau::Node;
use kmd_ioctl::nouveau::uapi::{self, Request};
use nix::errno::Errno::{self, EBUSY, EINVAL, ENODEV, ENOENT, ENOSYS, ETIME};
use nix::sys::eventfd::{EfdFlags, EventFd};
use simulator::{Config, SimulatedNode};

const KERNEL_RANGE: uapi::VmInit = uapi::VmInit {
    kernel_managed_addr: 1 << 39,
    kernel_managed_size: 1 << 39,
};
const PAGE: u64 = 1 << 32;

struct File(SimulatedNode);

fn address<T>(items: &[T]) -> u64 {
    items.as_ptr().expose_provenance() as u64
}

fn points(handles: &[u32]) -> Vec<uapi::SyncPoint> {
    handles
        .iter()
        .map(|&handle| uapi::SyncPoint {
            handle,
            ..Default::default()
        })
        .collect()
}

impl File {
    fn bare() -> Self {
        Self(SimulatedNode::new(Config::default()).unwrap())
    }

    fn new() -> Self {
        let file = Self::bare();
        file.call(uapi::VM_INIT, KERNEL_RANGE).unwrap();
        file
    }

    fn call<T: Pod>(&self, request: Request<T>, mut argument: T) -> nix::Result<T> {
        // SAFETY: every array that this module points to outlives its call.
        unsafe { self.0.ioctl(request.code, (&raw mut argument).cast()) }.map(|()| argument)
    }

    fn object(&self, domain: u32, size: u64) -> nix::Result<uapi::GemInfo> {
        let info = uapi::GemInfo {
            domain,
            size,
            ..Default::default()
        };
        Ok(self
            .call(
                uapi::GEM_NEW,
                uapi::GemNew {
                    info,
                    ..Default::default()
                },
            )?
            .info)
    }

    fn bind(&self, op: uapi::VmBindOp) -> nix::Result<()> {
        let ops = [op];
        let bind = uapi::VmBind {
            op_count: 1,
            op_ptr: address(&ops),
            flags: uapi::VM_BIND_RUN_ASYNC,
            ..Default::default()
        };
        self.call(uapi::VM_BIND, bind).map(drop)
    }

    fn channel(&self) -> u32 {
        let request = uapi::ChannelAlloc {
            fb_ctxdma_handle: uapi::CHOOSE_ENGINE,
            tt_ctxdma_handle: uapi::FIFO_ENGINE_GR,
            ..Default::default()
        };
        self.call(uapi::CHANNEL_ALLOC, request).unwrap().channel as u32
    }

    fn exec(
        &self,
        channel: u32,
        pushes: &[(u64, u32)],
        waits: &[u32],
        signals: &[u32],
    ) -> nix::Result<()> {
        let pushes: Vec<_> = pushes
            .iter()
            .map(|&(va, va_len)| uapi::ExecPush {
                va,
                va_len,
                flags: 0,
            })
            .collect();
        let (waits, signals) = (points(waits), points(signals));
        let exec = uapi::Exec {
            channel,
            push_count: pushes.len() as u32,
            wait_count: waits.len() as u32,
            sig_count: signals.len() as u32,
            wait_ptr: address(&waits),
            sig_ptr: address(&signals),
            push_ptr: address(&pushes),
        };
        self.call(uapi::EXEC, exec).map(drop)
    }

    /// Starts a job that waits for a word which nothing writes.
    fn park(&self, channel: u32, signal: u32) {
        let object = self
            .object(uapi::GEM_DOMAIN_GART | uapi::GEM_DOMAIN_MAPPABLE, 4096)
            .unwrap();
        let mut push = kmd_ioctl::hopper::PushBuffer::default();
        push.acquire(PAGE + 2048, 1);
        let mapping = self.0.mmap(object.map_handle, 4096).unwrap();
        // SAFETY: the push is shorter than the mapping.
        unsafe {
            mapping
                .start()
                .as_ptr()
                .copy_from(push.bytes().as_ptr(), push.bytes().len())
        };
        let ops = [uapi::VmBindOp {
            handle: object.handle,
            addr: PAGE,
            range: 4096,
            ..Default::default()
        }];
        let bound = points(&[self.syncobj()]);
        let bind = uapi::VmBind {
            op_count: 1,
            op_ptr: address(&ops),
            flags: uapi::VM_BIND_RUN_ASYNC,
            sig_count: 1,
            sig_ptr: address(&bound),
            ..Default::default()
        };
        self.call(uapi::VM_BIND, bind).unwrap();
        self.exec(
            channel,
            &[(PAGE, push.bytes().len() as u32)],
            &[bound[0].handle],
            &[signal],
        )
        .unwrap();
    }

    fn syncobj(&self) -> u32 {
        self.call(uapi::SYNCOBJ_CREATE, Default::default())
            .unwrap()
            .handle
    }

    fn signal(&self, handle: u32) {
        let handles = [handle];
        self.call(
            uapi::SYNCOBJ_SIGNAL,
            uapi::SyncobjArray {
                handles: address(&handles),
                count_handles: 1,
                pad: 0,
            },
        )
        .unwrap();
    }

    fn wait(&self, handle: u32, flags: u32, timeout_nsec: i64) -> nix::Result<()> {
        let handles = [handle];
        let wait = uapi::SyncobjWait {
            handles: address(&handles),
            count_handles: 1,
            flags,
            timeout_nsec,
            ..Default::default()
        };
        self.call(uapi::SYNCOBJ_WAIT, wait).map(drop)
    }

    fn eventfd(&self, handle: u32, flags: u32) -> EventFd {
        let eventfd = EventFd::from_flags(EfdFlags::EFD_NONBLOCK).unwrap();
        let request = uapi::SyncobjEventfd {
            handle,
            flags,
            fd: eventfd.as_raw_fd(),
            ..Default::default()
        };
        self.call(uapi::SYNCOBJ_EVENTFD, request).unwrap();
        eventfd
    }

    fn export(&self, handle: u32) -> nix::Result<OwnedFd> {
        let flags = uapi::SYNCOBJ_HANDLE_TO_FD_FLAGS_EXPORT_SYNC_FILE;
        let export = self.call(
            uapi::SYNCOBJ_HANDLE_TO_FD,
            uapi::SyncobjHandle {
                handle,
                flags,
                fd: -1,
                pad: 0,
            },
        )?;
        // SAFETY: the call opened this descriptor for us.
        Ok(unsafe { OwnedFd::from_raw_fd(export.fd) })
    }

    fn status(&self, handle: u32) -> nix::Result<i32> {
        self.0.sync_file_status(self.export(handle)?.as_fd())
    }
}

#[test]
fn vm_init_comes_first_and_once() {
    assert_eq!(
        File::new().call(uapi::VM_INIT, KERNEL_RANGE).err(),
        Some(EINVAL)
    );
    let late = File::bare();
    assert_eq!(
        late.object(uapi::GEM_DOMAIN_GART | uapi::GEM_DOMAIN_NO_SHARE, 1)
            .err(),
        Some(EINVAL)
    );
    assert_eq!(late.call(uapi::VM_INIT, KERNEL_RANGE).err(), Some(ENOSYS));
    assert_eq!(late.bind(Default::default()), Err(ENOSYS));
    assert_eq!(late.exec(late.channel(), &[], &[], &[]), Err(ENOSYS));
}

#[test]
fn video_objects_are_rounded_to_the_largest_page_that_fits() {
    let file = File::new();
    for (size, rounded) in [
        (1, 4 << 10),
        (65 << 10, 128 << 10),
        (3 << 20, 4 << 20),
        (513 << 20, 1 << 30),
    ] {
        assert_eq!(
            file.object(uapi::GEM_DOMAIN_VRAM, size).unwrap().size,
            rounded
        );
    }
    assert_eq!(
        file.object(uapi::GEM_DOMAIN_GART, 65 << 10).unwrap().size,
        68 << 10
    );
    assert_eq!(file.object(uapi::GEM_DOMAIN_GART, 0).err(), Some(EINVAL));
}

#[test]
fn binds_are_checked_and_keep_their_object() {
    let file = File::new();
    let handle = file.object(uapi::GEM_DOMAIN_VRAM, 8192).unwrap().handle;
    let map = uapi::VmBindOp {
        handle,
        addr: PAGE,
        range: 8192,
        ..Default::default()
    };
    for (op, errno) in [
        (uapi::VmBindOp { handle: 99, ..map }, ENOENT),
        (uapi::VmBindOp { op: 2, ..map }, EINVAL),
        (
            uapi::VmBindOp {
                addr: PAGE + 1,
                ..map
            },
            EINVAL,
        ),
        (
            uapi::VmBindOp {
                bo_offset: 4096,
                ..map
            },
            EINVAL,
        ),
        (
            uapi::VmBindOp {
                addr: (1 << 39) - 4096,
                ..map
            },
            EINVAL,
        ),
        (
            uapi::VmBindOp {
                addr: (1 << 47) - 4096,
                ..map
            },
            EINVAL,
        ),
    ] {
        assert_eq!(file.bind(op), Err(errno), "{op:x?}");
    }
    file.bind(map).unwrap();
    file.call(uapi::GEM_CLOSE, uapi::GemClose { handle, pad: 0 })
        .unwrap();
    let used = || {
        file.call(
            uapi::GETPARAM,
            uapi::GetParam {
                param: uapi::GETPARAM_VRAM_USED,
                value: 0,
            },
        )
        .unwrap()
        .value
    };
    for (addr, left) in [(PAGE + 4096, 8192), (PAGE + 4096, 8192), (PAGE, 0)] {
        file.bind(uapi::VmBindOp {
            op: uapi::VM_BIND_OP_UNMAP,
            addr,
            range: 4096,
            ..Default::default()
        })
        .unwrap();
        assert_eq!(used(), left);
    }
}

#[test]
fn a_refused_exec_leaves_its_syncobjs_alone() {
    let file = File::new();
    let (channel, out) = (file.channel(), file.syncobj());
    assert_eq!(file.exec(99, &[], &[], &[out]), Err(ENOENT));
    assert_eq!(
        file.exec(channel, &[(PAGE, 4); 511], &[], &[out]),
        Err(EINVAL)
    );
    for push in [
        (PAGE, 0),
        (PAGE, 6),
        (PAGE + 2, 4),
        (PAGE, 1 << 23),
        ((1 << 40) - 4, 8),
    ] {
        assert_eq!(
            file.exec(channel, &[push], &[], &[out]),
            Err(EINVAL),
            "{push:x?}"
        );
    }
    assert_eq!(file.exec(channel, &[], &[99], &[out]), Err(ENOENT));
    assert_eq!(file.exec(channel, &[], &[out], &[out]), Err(EINVAL));
    assert_eq!(file.exec(channel, &[], &[], &[out, 99]), Err(ENOENT));
    assert_eq!(file.status(out), Err(EINVAL));
}

#[test]
fn only_a_sync_file_shows_that_a_fence_failed() {
    let file = File::new();
    let (channel, out) = (file.channel(), file.syncobj());
    file.exec(channel, &[(PAGE, 4)], &[], &[out]).unwrap();
    assert_eq!(file.wait(out, 0, i64::MAX), Ok(()));
    assert_eq!(file.eventfd(out, 0).read(), Ok(1));
    assert_eq!(file.status(out), Ok(-(ENODEV as i32)));
    assert_eq!(file.exec(channel, &[], &[], &[]), Err(ENODEV));
}

#[test]
fn each_state_of_a_syncobj_answers_as_in_drm() {
    let file = File::new();
    let answers = |handle| {
        let fires = |flags| file.eventfd(handle, flags).read().is_ok();
        let waits =
            [0, uapi::SYNCOBJ_WAIT_FLAGS_WAIT_FOR_SUBMIT].map(|flags| file.wait(handle, flags, 0));
        (
            waits,
            [0, uapi::SYNCOBJ_WAIT_FLAGS_WAIT_AVAILABLE].map(fires),
            file.status(handle),
        )
    };
    let (channel, handle) = (file.channel(), file.syncobj());
    assert_eq!(
        answers(handle),
        ([Err(EINVAL), Err(ETIME)], [false, false], Err(EINVAL))
    );
    file.park(channel, handle);
    assert_eq!(answers(handle), ([Err(ETIME); 2], [false, true], Ok(0)));
    file.signal(handle);
    assert_eq!(answers(handle), ([Ok(()); 2], [true, true], Ok(1)));
}

#[test]
fn watchers_keep_the_old_fence_until_the_channel_is_freed() {
    let file = File::new();
    let (channel, parked, behind) = (file.channel(), file.syncobj(), file.syncobj());
    let eventfd = file.eventfd(parked, 0);
    file.park(channel, parked);
    file.exec(channel, &[], &[], &[behind]).unwrap();
    let sync_file = file.export(parked).unwrap();
    file.signal(parked);
    file.call(
        uapi::SYNCOBJ_DESTROY,
        uapi::SyncobjDestroy {
            handle: parked,
            pad: 0,
        },
    )
    .unwrap();
    assert_eq!(
        (eventfd.read(), file.0.sync_file_status(sync_file.as_fd())),
        (Err(Errno::EAGAIN), Ok(0))
    );

    file.call(
        uapi::CHANNEL_FREE,
        uapi::ChannelFree {
            channel: channel as i32,
        },
    )
    .unwrap();
    assert_eq!(eventfd.read(), Ok(1));
    assert!(file.0.sync_file_status(sync_file.as_fd()).unwrap() < 0);
    assert_eq!(file.status(behind), Ok(-(Errno::ESRCH as i32)));
}

#[test]
fn unshared_objects_carry_the_fence_of_every_job() {
    let file = File::new();
    let unshared = || file.object(uapi::GEM_DOMAIN_GART | uapi::GEM_DOMAIN_NO_SHARE, 4096);
    let query = uapi::GemCpuPrep {
        handle: unshared().unwrap().handle,
        flags: uapi::GEM_CPU_PREP_NOWAIT,
    };
    let answers = || {
        let poll = file.call(uapi::GEM_CPU_PREP, query);
        [poll.map(drop), unshared().map(drop)]
    };
    let channel = file.channel();
    let done = file.call(uapi::SYNCOBJ_CREATE, Default::default());
    file.park(channel, done.unwrap().handle);
    assert_eq!(answers(), [Err(EBUSY), Err(EINVAL)]);
    let free = uapi::ChannelFree {
        channel: channel as i32,
    };
    file.call(uapi::CHANNEL_FREE, free).unwrap();
    assert_eq!(answers(), [Ok(()); 2]);
}
