//! The one platform and its devices, which last as long as the process.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, OnceLock};

use katydid_engine::{Engine, Gpu};
use opencl_sys::{CL_INVALID_DEVICE, CL_INVALID_PLATFORM, cl_int};

use crate::object::{Kind, Object, Ref};
use crate::own_file;

pub struct Platform {
    /// The folder of this library.
    pub home: PathBuf,
    hardware: OnceLock<Hardware>,
}

struct Hardware {
    engine: Arc<Engine>,
    devices: Vec<Ref<Device>>,
}

impl Kind for Platform {
    const TAG: [u8; 4] = *b"plat";
    const INVALID: cl_int = CL_INVALID_PLATFORM;
}

impl Platform {
    pub fn get() -> &'static Ref<Self> {
        static PLATFORM: LazyLock<Ref<Platform>> = LazyLock::new(|| {
            let filter = env_logger::Env::new().filter_or("KATYDID_LOG", "warn");
            // Only a Rust program that links this crate can have set a logger before.
            let _ = env_logger::try_init_from_env(filter);
            let folder = own_file::library().and_then(Path::parent);
            Object::new(Platform {
                home: folder.unwrap_or(Path::new("/usr/lib")).into(),
                hardware: OnceLock::new(),
            })
        });
        &PLATFORM
    }

    pub fn engine(&self) -> &Arc<Engine> {
        &self.hardware().engine
    }

    pub fn devices(&self) -> &[Ref<Device>] {
        &self.hardware().devices
    }

    fn hardware(&self) -> &Hardware {
        self.hardware.get_or_init(|| {
            let found = katydid_engine::discover();
            for problem in &found.problems {
                log::warn!("{problem}");
            }
            for reason in &found.left_alone {
                log::info!("{reason}");
            }
            let engine = Engine::new(found.devices);
            let devices = (engine.gpus().iter())
                .map(|gpu| Object::new(Device { gpu: gpu.clone() }))
                .collect();
            Hardware { engine, devices }
        })
    }
}

pub struct Device {
    pub gpu: Arc<Gpu>,
}

impl Kind for Device {
    const TAG: [u8; 4] = *b"devi";
    const INVALID: cl_int = CL_INVALID_DEVICE;
}

impl Device {
    /// All video memory but a share for the firmware, page tables, code and private memory.
    pub fn max_allocation(&self) -> u64 {
        self.gpu.info().video_memory / 32 * 31
    }
}
