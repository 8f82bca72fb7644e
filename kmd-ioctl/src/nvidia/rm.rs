//! The module's resource manager: a tree of objects, and the calls that make and control them.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use memmap2::{MmapOptions, MmapRaw};
use nix::errno::Errno;

use super::abi::*;
use super::series::Series;
use crate::{Error, Result};

pub fn open_node(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).write(true).open(path)
}

pub fn system(call: &'static str, error: io::Error) -> Error {
    match Errno::from_raw(error.raw_os_error().unwrap_or(libc::EIO)) {
        Errno::ENOMEM => Error::OutOfMemory,
        errno => Error::System { call, errno },
    }
}

/// # Safety
/// `T` is the structure of escape `number`, and its pointers are valid for what the escape does.
pub unsafe fn escape<T>(node: &File, number: u32, argument: &mut T) -> Result<()> {
    let request = nix::request_code_readwrite!(b'F', number, size_of::<T>());
    loop {
        // Logged first, so that one which hangs is the log's last line.
        let layout = std::any::type_name::<T>()
            .rsplit("::")
            .next()
            .unwrap_or_default();
        log::trace!(target: "ioctl", "escape {number:#x} {layout}");
        // SAFETY: the request carries the size of `T`; the caller vouches for its contents.
        if unsafe { libc::ioctl(node.as_raw_fd(), request, std::ptr::from_mut(argument)) } == 0 {
            return Ok(());
        }
        if !matches!(Errno::last(), Errno::EINTR | Errno::EAGAIN) {
            return Err(system(
                "an ioctl of NVIDIA's kernel module",
                io::Error::last_os_error(),
            ));
        }
    }
}

pub fn check(call: &'static str, code: u32, status: u32) -> Result<()> {
    log::trace!(target: "ioctl", "{call} {code:#x}: status {status:#x}");
    match status {
        0 => Ok(()),
        NV_ERR_NO_MEMORY | NV_ERR_INSUFFICIENT_RESOURCES => Err(Error::OutOfMemory),
        NV_ERR_GPU_IS_LOST => Err(Error::DeviceLost),
        _ => Err(Error::Refused { call, code, status }),
    }
}

/// The root of the tree. Closing its control node frees all that is left.
pub struct Client {
    control: File,
    control_path: PathBuf,
    gpu_path: PathBuf,
    series: Series,
    pub root: u32,
}

impl Client {
    pub fn new(control_path: &Path, gpu_path: &Path, series: Series) -> Result<Arc<Self>> {
        let control = open_node(control_path).map_err(|error| system("open", error))?;
        let mut client = Self {
            control,
            control_path: control_path.into(),
            gpu_path: gpu_path.into(),
            series,
            root: 0,
        };
        // SAFETY: a client has no parameters.
        client.root = unsafe { client.alloc_on(&client.control, 0, NV01_ROOT_CLIENT, &mut ()) }?;
        Ok(Arc::new(client))
    }

    /// The GPU stays initialised while one of these is open.
    pub fn open_gpu_node(&self) -> Result<File> {
        let node = open_node(&self.gpu_path).map_err(|error| system("open", error))?;
        let ctl_fd = self.control.as_raw_fd();
        let mut call = nv_ioctl_register_fd_t { ctl_fd };
        // SAFETY: this is the escape's structure, and it holds no pointer.
        unsafe { escape(&node, NV_ESC_REGISTER_FD, &mut call) }?;
        Ok(node)
    }

    /// # Safety
    /// `T` is the parameter structure of `class`, or `()` if it takes none.
    pub unsafe fn alloc<T>(
        self: &Arc<Self>,
        parent: u32,
        class: u32,
        mut params: T,
    ) -> Result<Object> {
        // SAFETY: passed on from the caller.
        let handle = unsafe { self.alloc_on(&self.control, parent, class, &mut params) }?;
        Ok(Object {
            client: self.clone(),
            parent,
            handle,
        })
    }

    /// Makes an object that is freed with its parent.
    ///
    /// # Safety
    /// As for [`Self::alloc`].
    pub unsafe fn alloc_child<T>(&self, parent: u32, class: u32, mut params: T) -> Result<u32> {
        // SAFETY: passed on from the caller.
        unsafe { self.alloc_on(&self.control, parent, class, &mut params) }
    }

    /// # Safety
    /// As for [`Self::alloc`].
    pub unsafe fn alloc_on<T>(
        &self,
        node: &File,
        parent: u32,
        class: u32,
        params: &mut T,
    ) -> Result<u32> {
        let mut call = NVOS64_PARAMETERS {
            hRoot: self.root,
            hObjectParent: parent,
            hClass: class,
            pAllocParms: if size_of::<T>() == 0 {
                0
            } else {
                std::ptr::from_mut(params) as u64
            },
            ..zeroed()
        };
        // SAFETY: the module reads and writes the class's parameters, which `params` is.
        unsafe { escape(node, NV_ESC_RM_ALLOC, &mut call) }?;
        check("class", class, call.status).map(|()| call.hObjectNew)
    }

    /// # Safety
    /// Any pointer in `params` is valid for what `command` does with it.
    pub unsafe fn control_with_pointers(
        &self,
        object: u32,
        command: u32,
        params: *mut u8,
        size: usize,
    ) -> Result<()> {
        let mut call = NVOS54_PARAMETERS {
            hClient: self.root,
            hObject: object,
            cmd: command,
            params: params as u64,
            paramsSize: self.series.control_bytes(command, size) as u32,
            ..zeroed()
        };
        // SAFETY: the module refuses a size that is not the command's, and stays within it.
        unsafe { escape(&self.control, NV_ESC_RM_CONTROL, &mut call) }?;
        check("control", command, call.status)
    }

    /// For the commands whose parameters hold no pointer.
    pub fn control<T: bytemuck::Zeroable>(
        &self,
        object: u32,
        command: u32,
        mut params: T,
    ) -> Result<T> {
        let pointer = (&raw mut params).cast();
        // SAFETY: the size is that of `params`, and there is no pointer in it.
        unsafe { self.control_with_pointers(object, command, pointer, size_of::<T>()) }?;
        Ok(params)
    }

    /// Pins pages of this process until the object is dropped. `gpu_node` is an open GPU's.
    pub fn pin(
        self: &Arc<Self>,
        gpu_node: &File,
        parent: u32,
        start: *mut u8,
        bytes: u64,
    ) -> Result<Object> {
        // This escape makes up no handle. Those that the module makes up have the top bit set.
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let handle = NEXT.fetch_add(1, Ordering::Relaxed) % (1 << 30) + (1 << 30);
        let params = NVOS02_PARAMETERS {
            hRoot: self.root,
            hObjectParent: parent,
            hObjectNew: handle,
            hClass: NV01_MEMORY_SYSTEM_OS_DESCRIPTOR,
            flags: PIN_FLAGS,
            pMemory: start as u64,
            limit: bytes - 1,
            status: 0,
        };
        let mut call = nv_ioctl_nvos02_parameters_with_fd { params, fd: -1 };
        // SAFETY: this is the escape's structure, and the module checks the range and touches none of it.
        unsafe { escape(gpu_node, NV_ESC_RM_ALLOC_MEMORY, &mut call) }?;
        check("class", params.hClass, call.params.status)?;
        Ok(Object {
            client: self.clone(),
            parent,
            handle,
        })
    }

    pub fn map_for_gpu(&self, mut call: NVOS46_PARAMETERS) -> Result<()> {
        call.hClient = self.root;
        if self.series.has_short_mappings() {
            let mut call = NVOS46_PARAMETERS_575 {
                hClient: call.hClient,
                hDevice: call.hDevice,
                hDma: call.hDma,
                hMemory: call.hMemory,
                offset: call.offset,
                length: call.length,
                flags: call.flags,
                dmaOffset: call.dmaOffset,
                status: 0,
            };
            // SAFETY: this is the escape's structure in these series, and it holds no pointer.
            unsafe { escape(&self.control, NV_ESC_RM_MAP_MEMORY_DMA, &mut call) }?;
            return check("GPU mapping", call.hMemory, call.status);
        }
        // SAFETY: this is the escape's structure, and it holds no pointer.
        unsafe { escape(&self.control, NV_ESC_RM_MAP_MEMORY_DMA, &mut call) }?;
        check("GPU mapping", call.hMemory, call.status)
    }

    /// Each mapping is made through a descriptor of its own, which it then keeps alive itself.
    pub fn map_for_cpu(
        &self,
        parent: u32,
        memory: u32,
        length: u64,
        in_host_memory: bool,
    ) -> Result<MmapRaw> {
        let node = if in_host_memory {
            open_node(&self.control_path).map_err(|error| system("open", error))?
        } else {
            self.open_gpu_node()?
        };
        let params = NVOS33_PARAMETERS {
            hClient: self.root,
            hDevice: parent,
            hMemory: memory,
            length,
            ..zeroed()
        };
        let mut call = nv_ioctl_nvos33_parameters_with_fd {
            params,
            fd: node.as_raw_fd(),
        };
        // SAFETY: this is the escape's structure, and the module only writes its one address.
        unsafe { escape(&self.control, NV_ESC_RM_MAP_MEMORY, &mut call) }?;
        check("CPU mapping", memory, call.params.status)?;
        let mapping = MmapOptions::new().len(length as usize).map_raw(&node);
        mapping.map_err(|error| system("mmap", error))
    }
}

/// An object that is freed, with its children and its mappings, when dropped.
pub struct Object {
    client: Arc<Client>,
    parent: u32,
    pub handle: u32,
}

impl Drop for Object {
    fn drop(&mut self) {
        let mut call = NVOS00_PARAMETERS {
            hRoot: self.client.root,
            hObjectParent: self.parent,
            hObjectOld: self.handle,
            status: 0,
        };
        // SAFETY: this is the escape's structure, and it holds no pointer.
        let sent = unsafe { escape(&self.client.control, NV_ESC_RM_FREE, &mut call) };
        if let Err(error) = sent.and_then(|()| check("free", self.handle, call.status)) {
            log::warn!("{error}");
        }
    }
}
