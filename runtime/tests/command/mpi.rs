//! `examples/mpi_halo.c` under Open MPI, on simulated GPUs.

use std::process::Command;

use crate::installation::Installation;

#[test]
fn four_ranks_on_four_gpus_give_the_answer_of_one() {
    let installation = Installation::new();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/mpi_halo.c");
    let mut compiler = Command::new("mpicc");
    compiler.args([
        "-Wall", "-Wextra", "-Werror", source, "-lOpenCL", "-o", "halo",
    ]);
    let built = installation.run(&mut compiler, &[]);
    assert_eq!(built.code, Some(0), "{}", built.stderr);

    let [alone, together] = ["1", "4"].map(|ranks| {
        let mut mpirun = Command::new("mpirun");
        mpirun.args(["--allow-run-as-root", "--oversubscribe", "--timeout", "300"]);
        // The ranks talk through memory, with no need of a network or of a remote shell.
        mpirun.args(["--mca", "btl", "self,vader", "--mca", "plm", "isolated"]);
        mpirun.args(["-n", ranks, "bin/katydid", "run", "--", "./halo"]);
        let ran = installation.run(&mut mpirun, &[("KATYDID_DEVICE", "sim:4")]);
        assert_eq!(ran.code, Some(0), "{}{}", ran.stdout, ran.stderr);
        ran.stdout
    });
    for rank in 0..4 {
        let line = format!("Rank {rank} has the GPU at ffff:{rank:02x}:00.0");
        assert!(together.contains(&line), "{together}");
    }
    let checksum = |text: &str| {
        let line = text.lines().find(|line| line.starts_with("Checksum"));
        line.expect("a checksum").to_owned()
    };
    assert_eq!(checksum(&together), checksum(&alone));
}
