//! The simulator's settings, and the environment variables that give them.

use std::path::PathBuf;
use std::time::Duration;

use kmd_ioctl::nouveau::JOB_TIMEOUT;

use crate::Injection;

#[derive(Clone, Debug)]
pub struct Config {
    /// Varies the order of whatever nothing orders, and the garbage in new memory.
    pub seed: u64,
    pub job_timeout: Duration,
    pub injections: Vec<Injection>,
    /// A file in which the counts of live objects are kept up to date.
    pub census: Option<PathBuf>,
    /// Where the real kernel answers the syncobj calls.
    pub real_syncobjs: Option<DrmNodes>,
}

#[derive(Clone, Debug)]
pub struct DrmNodes {
    /// A node of any driver that has syncobjs.
    pub syncobjs: PathBuf,
    /// vgem's node, which makes the fences of jobs.
    pub vgem: PathBuf,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            seed: 0,
            job_timeout: JOB_TIMEOUT,
            injections: Vec::new(),
            census: None,
            real_syncobjs: None,
        }
    }
}

impl Config {
    /// The settings of simulated GPU number `index`, or the name of a variable that is malformed.
    pub fn from_environment(index: u32) -> Result<Self, &'static str> {
        let seed: Option<u64> = variable("KATYDID_SIM_SEED", |text| text.parse().ok())?;
        let timeout = variable("KATYDID_SIM_TIMEOUT_MS", |text| text.parse().ok())?;
        let injections = variable("KATYDID_SIM_INJECT", |text| {
            text.split(',').map(Injection::parse).collect()
        })?;
        Ok(Self {
            seed: seed.unwrap_or(0).wrapping_add(index.into()),
            job_timeout: timeout.map_or(JOB_TIMEOUT, Duration::from_millis),
            // The other GPUs stay healthy, to show that they are not dragged down.
            injections: injections.filter(|_| index == 0).unwrap_or_default(),
            census: variable("KATYDID_SIM_CENSUS", |folder| {
                Some(PathBuf::from(folder).join(format!("gpu{index}")))
            })?,
            real_syncobjs: variable("KATYDID_SIM_DRM", |text| {
                let (syncobjs, vgem) = text.split_once(',')?;
                Some(DrmNodes {
                    syncobjs: syncobjs.into(),
                    vgem: vgem.into(),
                })
            })?,
        })
    }
}

fn variable<T>(
    name: &'static str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<Option<T>, &'static str> {
    let text = std::env::var_os(name).filter(|text| !text.is_empty());
    text.map(|text| text.to_str().and_then(parse).ok_or(name))
        .transpose()
}
