//! `katydid doctor` on made-up machines, each broken in one way.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use kmd_ioctl::nouveau::FIRMWARE;

use crate::installation::{Installation, Ran};

const SLOT: &str = "sys/bus/pci/devices/0000:3b:00.0";
const RENDER_NODE: &str = "dev/dri/renderD128";
const ICD_FILE: &str = "etc/OpenCL/vendors/katydid.icd";
const SIMULATED: (&str, &str) = ("KATYDID_DEVICE", "sim");

/// Its device nodes are plain files, which refuse every ioctl.
struct Machine(Installation);

impl Machine {
    fn new() -> Self {
        Self(Installation::new()).with("proc/sys/kernel/osrelease", "6.16.3-amd64")
    }

    fn with(self, file: &str, text: &str) -> Self {
        let file = self.0.path("root").join(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, format!("{text}\n")).unwrap();
        self
    }

    fn with_closed(self, file: &str) -> Self {
        let machine = self.with(file, "");
        let file = machine.0.path("root").join(file);
        fs::set_permissions(file, Permissions::from_mode(0o000)).unwrap();
        machine
    }

    fn with_h100() -> Self {
        Self::new()
            .with(&format!("{SLOT}/vendor"), "0x10de")
            .with(&format!("{SLOT}/device"), "0x2330")
            .with(&format!("{SLOT}/class"), "0x030200")
    }

    fn bound_to(self, driver: &str) -> Self {
        let link = self.0.path(&format!("root/{SLOT}/driver"));
        symlink(format!("../../drivers/{driver}"), link).unwrap();
        self
    }

    fn with_nouveau() -> Self {
        let machine = Self::with_h100().bound_to("nouveau");
        machine.with(&format!("{SLOT}/drm/renderD128/dev"), "226:128")
    }

    fn with_nvidia(version: &str) -> Self {
        let machine = Self::with_h100().bound_to("nvidia");
        machine.with("sys/module/nvidia/version", version)
    }

    fn with_firmware(self) -> Self {
        (FIRMWARE.iter()).fold(self, |machine, name| {
            machine.with(&format!("lib/firmware/{name}.zst"), "")
        })
    }

    fn doctor(&self, environment: &[(&str, &str)]) -> Ran {
        let mut command = Command::new("setpriv");
        if rustix::process::geteuid().is_root() {
            // So that file modes bind root too.
            command.arg("--bounding-set=-dac_override,-dac_read_search");
        }
        command.arg(self.0.path("bin/katydid"));
        command.args(["doctor", "--root", "root"]);
        self.0.run(&mut command, environment)
    }

    /// The doctor must fail, and each phrase must be in a line that starts with its label.
    #[track_caller]
    fn is_diagnosed(&self, environment: &[(&str, &str)], expected: &[(&str, &str)]) -> Ran {
        let ran = self.doctor(environment);
        assert_eq!(ran.code, Some(1), "{}{}", ran.stdout, ran.stderr);
        assert_lines(&ran, expected);
        ran
    }
}

#[track_caller]
fn assert_lines(ran: &Ran, expected: &[(&str, &str)]) {
    for (label, phrase) in expected {
        let has_label = |line: &&str| line.split_whitespace().take(2).eq(label.split(' '));
        let mut lines = ran.stdout.lines().filter(has_label);
        let is_said = lines.any(|line| line.contains(phrase));
        assert!(is_said, "no {label} line has {phrase:?}:\n{}", ran.stdout);
    }
}

#[test]
fn a_healthy_machine_has_no_problem() {
    let machine = Machine::new();
    let unregistered = machine.doctor(&[SIMULATED]);
    assert_eq!(unregistered.code, Some(0), "{}", unregistered.stdout);
    assert_lines(&unregistered, &[("note ICD", "sudo tee")]);

    let library = machine.0.path("lib/libkatydid.so");
    let machine = machine.with(ICD_FILE, library.to_str().unwrap());
    let registered = machine.doctor(&[SIMULATED, ("OCL_ICD_VENDORS", "/opt/vendors")]);
    let expected = [("ok ICD", "katydid.icd"), ("note ICD", "/opt/vendors")];
    assert_lines(&registered, &expected);
}

#[test]
fn no_card() {
    Machine::new().is_diagnosed(&[], &[("PROBLEM GPU", "no Hopper")]);
}

#[test]
fn another_gpu() {
    let machine = Machine::with_nouveau().with(&format!("{SLOT}/device"), "0x2684");
    machine.is_diagnosed(&[], &[("PROBLEM GPU", "10de:2684 is not a Hopper")]);
}

#[test]
fn a_card_with_no_kernel_driver() {
    let expected = [
        ("note card", "bound to no driver"),
        ("ok GSP", FIRMWARE[0]),
        ("PROBLEM GPU", "no kernel driver has taken"),
    ];
    let machine = Machine::with_h100().with_firmware();
    let ran = machine.is_diagnosed(&[], &expected);
    assert!(!ran.stdout.contains("nouveau needs"), "{}", ran.stdout);
}

#[test]
fn a_card_that_is_passed_to_a_guest() {
    let machine = Machine::with_h100().bound_to("vfio-pci");
    machine.is_diagnosed(&[], &[("PROBLEM GPU", "bound to vfio-pci")]);
}

#[test]
fn a_kernel_too_old_for_nouveau() {
    let machine = Machine::with_h100().with("proc/sys/kernel/osrelease", "6.1.0-37-amd64");
    let expected = [("PROBLEM GPU", "Linux 6.16 or later, and this is 6.1.0")];
    machine.with_firmware().is_diagnosed(&[], &expected);
}

#[test]
fn missing_firmware() {
    let expected = [("note GSP", FIRMWARE[2]), ("PROBLEM GPU", FIRMWARE[2])];
    let machine = Machine::with_h100().bound_to("nouveau");
    machine.is_diagnosed(&[], &expected);

    let machine = Machine::with_nvidia("580.65.06").with("dev/nvidiactl", "");
    machine.is_diagnosed(&[], &[("PROBLEM GPU", "nvidia/580.65.06/gsp_ga10x.bin")]);
}

#[test]
fn a_module_of_an_unknown_series() {
    let machine = Machine::with_nvidia("525.147.05").with("dev/nvidiactl", "");
    let expected = [
        ("note kernel", "525.147.05"),
        ("PROBLEM GPU", "version 525.147.05, whose interface"),
    ];
    machine.is_diagnosed(&[], &expected);
}

#[test]
fn a_container_without_the_nodes() {
    Machine::with_nouveau().is_diagnosed(&[], &[("PROBLEM GPU", "--device /dev/dri")]);
    Machine::with_nvidia("580.65.06").is_diagnosed(&[], &[("PROBLEM GPU", "--gpus")]);
}

#[test]
fn nodes_that_this_user_may_not_open() {
    let expected = [("note node", "closed to"), ("PROBLEM GPU", "may not open")];
    let machine = Machine::with_nouveau().with_closed(RENDER_NODE);
    machine.is_diagnosed(&[], &expected);
    let machine = Machine::with_nvidia("580.65.06").with_closed("dev/nvidiactl");
    machine.is_diagnosed(&[], &expected);
}

#[test]
fn a_node_that_does_not_answer() {
    let machine = Machine::with_nouveau().with(RENDER_NODE, "");
    let expected = [("ok node", "open to"), ("PROBLEM GPU", "VERSION failed")];
    machine.with_firmware().is_diagnosed(&[], &expected);
}

#[test]
fn a_card_that_the_environment_hides() {
    let machine = Machine::with_nouveau().with(RENDER_NODE, "");
    let expected = [("PROBLEM GPU", "CUDA_VISIBLE_DEVICES is \"1\"")];
    machine.is_diagnosed(&[("CUDA_VISIBLE_DEVICES", "1")], &expected);
}

#[test]
fn a_broken_registration() {
    let machine = Machine::new().with(ICD_FILE, "/absent/libkatydid.so.1");
    machine.is_diagnosed(&[SIMULATED], &[("PROBLEM ICD", "does not load")]);
    let machine = Machine::new().with_closed(ICD_FILE);
    machine.is_diagnosed(&[SIMULATED], &[("PROBLEM ICD", "cannot read")]);
}

#[test]
fn a_loader_that_does_not_load() {
    let machine = Machine::new().with("libOpenCL.so.1", "");
    let environment = [SIMULATED, ("LD_LIBRARY_PATH", "root")];
    machine.is_diagnosed(&environment, &[("PROBLEM loader", "ocl-icd-libopencl1")]);
}

#[test]
fn no_clang() {
    let environment = [SIMULATED, ("KATYDID_FRONT_END", "/absent")];
    Machine::new().is_diagnosed(&environment, &[("PROBLEM clang", "/absent/bin")]);
}
