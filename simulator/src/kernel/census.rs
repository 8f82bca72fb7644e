//! Counts of live objects, kept in a file so that a test outside the driver can look for leaks.

use std::os::unix::fs::FileExt;

use super::{Kernel, State};

macro_rules! census {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// In its file, each count is a line of a name and a number.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct Census { $($(#[$doc])* pub $name: u64,)* }

        impl Census {
            pub fn parse(text: &str) -> Option<Self> {
                let mut numbers = text.split_whitespace().skip(1).step_by(2);
                Some(Self { $($name: numbers.next()?.parse().ok()?,)* })
            }

            /// Always of the same length, so that one write replaces the whole file.
            fn text(&self) -> String {
                [$(format!("{} {:20}\n", stringify!($name), self.$name)),*].concat()
            }
        }
    };
}

census! {
    /// Ioctls and mmaps so far.
    calls,
    /// Injected mishaps that took effect.
    mishaps,
    /// GEM objects that a handle, a binding or a CPU mapping keeps alive.
    objects,
    video_bytes,
    host_bytes,
    channels,
    class_objects,
    syncobjs,
}

impl Kernel {
    /// Comes before the mishap's effects, so that whoever sees those finds it counted.
    pub(super) fn count_mishap(&self, state: &mut State) {
        state.mishaps += 1;
        self.publish_census(state);
    }

    pub(super) fn publish_census(&self, state: &mut State) {
        let Some(file) = &self.census_file else {
            return;
        };
        let usage = state.objects.usage();
        let census = Census {
            calls: state.calls,
            mishaps: state.mishaps,
            objects: usage.objects,
            video_bytes: usage.video_bytes,
            host_bytes: usage.host_bytes,
            channels: state.channels.len() as u64,
            class_objects: state.nvif_objects.len() as u64,
            syncobjs: state.syncobjs.count() as u64 + state.real_syncobj_count,
        };
        if let Err(error) = file.write_all_at(census.text().as_bytes(), 0) {
            log::error!("cannot write the simulator's census: {error}");
        }
    }
}
