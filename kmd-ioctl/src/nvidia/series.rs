//! How the module's interface differs from one release series to the next.
//!
//! The module reads as much of a class's parameters as it knows, so those only need to be long
//! enough. It refuses an escape or a control whose size is not exactly its own.

use std::fmt::Write;

use super::abi::*;

/// `firmware-notes/nvidia-module.md` says which releases were compared with their headers.
pub const SERIES: [u32; 11] = [535, 545, 550, 555, 560, 565, 570, 575, 580, 590, 595];

/// One of [`SERIES`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Series(u32);

impl Series {
    /// The series of a version such as `580.65.06`, if its interface is known.
    pub fn of(version: &str) -> Option<Self> {
        let series = version.split('.').next()?.parse().ok()?;
        SERIES.contains(&series).then_some(Self(series))
    }

    /// Whether a GPU mapping takes [`NVOS46_PARAMETERS_575`].
    pub fn has_short_mappings(self) -> bool {
        self.0 < 580
    }

    /// How much of our structure for `command`, which has `ours` bytes, this series knows.
    pub fn control_bytes(self, command: u32, ours: usize) -> usize {
        let shorter = self.shorter_controls().find(|entry| entry.0 == command);
        shorter.map_or(ours, |(_, _, bytes)| bytes)
    }

    /// Each command with its structure's name and size.
    fn shorter_controls(self) -> impl Iterator<Item = (u32, &'static str, usize)> {
        let memory_facts = match self.0 {
            ..545 => Some(54),
            545..560 => Some(55),
            560..580 => Some(57),
            580.. => None,
        };
        let memory = memory_facts.map(|count| {
            (
                NV2080_CTRL_CMD_FB_GET_INFO_V2,
                "NV2080_CTRL_FB_GET_INFO_V2_PARAMS",
                size_of::<u32>() + count * size_of::<NV2080_CTRL_FB_INFO>(),
            )
        });
        let schedule = (self.0 < 575).then_some((
            NVA06C_CTRL_CMD_GPFIFO_SCHEDULE,
            "NVA06C_CTRL_GPFIFO_SCHEDULE_PARAMS",
            2,
        ));
        // The name lost its UTF-16 form.
        let name = (self.0 >= 595).then_some((
            NV2080_CTRL_CMD_GPU_GET_NAME_STRING,
            "NV2080_CTRL_GPU_GET_NAME_STRING_PARAMS",
            68,
        ));
        [memory, schedule, name].into_iter().flatten()
    }

    /// C declarations that compile against a release's headers only if what Katydid sends to this
    /// series agrees with them.
    pub fn c_assertions(self) -> String {
        let mut text = String::new();
        let mut assert = |claim: String| _ = writeln!(text, "_Static_assert({claim}, \"\");");
        for layout in LAYOUTS {
            let name = match (layout.name, self.has_short_mappings()) {
                ("NVOS46_PARAMETERS", true) | ("NVOS46_PARAMETERS_575", false) => continue,
                ("NVOS46_PARAMETERS_575", true) => "NVOS46_PARAMETERS",
                (name, _) => name,
            };
            let shorter = self.shorter_controls().find(|entry| entry.1 == name);
            let bytes = shorter.map_or(layout.bytes, |(_, _, bytes)| bytes);
            let relation = if layout.may_be_longer { "<=" } else { "==" };
            assert(format!("sizeof({name}) {relation} {bytes}"));
            for (field, offset, size) in layout.fields {
                if !field.starts_with('_') {
                    // A shorter control ends within its last field.
                    let size = (bytes - offset).min(*size);
                    assert(format!("offsetof({name}, {field}) == {offset}"));
                    assert(format!("sizeof((({name} *)0)->{field}) == {size}"));
                }
            }
        }
        for (expression, value) in CONSTANTS {
            assert(format!("({expression}) == {value}u"));
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sizes are those in each series' headers.
    #[test]
    fn each_series_is_sent_its_own_sizes() {
        for (version, short_mappings, sizes) in [
            ("535.288.01", true, [436, 2, 132]),
            ("550.163.01", true, [444, 2, 132]),
            ("570.211.01", true, [460, 2, 132]),
            ("575.64", true, [460, 3, 132]),
            ("580.65.06", false, [1028, 3, 132]),
            ("595.45.04", false, [1028, 3, 68]),
        ] {
            let series = Series::of(version).unwrap();
            let sent = [
                series.control_bytes(
                    NV2080_CTRL_CMD_FB_GET_INFO_V2,
                    size_of::<NV2080_CTRL_FB_GET_INFO_V2_PARAMS>(),
                ),
                series.control_bytes(
                    NVA06C_CTRL_CMD_GPFIFO_SCHEDULE,
                    size_of::<NVA06C_CTRL_GPFIFO_SCHEDULE_PARAMS>(),
                ),
                series.control_bytes(
                    NV2080_CTRL_CMD_GPU_GET_NAME_STRING,
                    size_of::<NV2080_CTRL_GPU_GET_NAME_STRING_PARAMS>(),
                ),
            ];
            assert_eq!(sent, sizes, "{version}");
            assert_eq!(series.has_short_mappings(), short_mappings, "{version}");
        }
    }

    #[test]
    fn other_versions_are_unknown() {
        for version in ["525.147.05", "600.10", "5800.1", "", "beta"] {
            assert_eq!(Series::of(version), None, "{version}");
        }
    }
}
