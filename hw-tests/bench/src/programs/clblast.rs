//! CLBlast's matrix products, with one set of tuning parameters for every driver.
//!
//! The shapes and layouts need no padding or transposing, so a product is one launch of one kernel.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::null_mut;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use bytemuck::Pod;
use libloading::Library;

use super::{RATE_TARGET, row};
use crate::gpu::Gpu;
use crate::measurement::{NotRun, Row, Size, publish};

type Handle = *mut c_void;
type Parameters = [(&'static CStr, usize)];

type OverrideParameters = unsafe extern "C" fn(
    Handle,
    *const c_char,
    c_int,
    usize,
    *const *const c_char,
    *const usize,
) -> c_int;
/// The layout and two transpositions; m, n and k; alpha, A, B, beta and C, each matrix with its
/// offset and leading dimension; the queue, and where to put an event.
#[rustfmt::skip]
type Gemm<T> = unsafe extern "C" fn(
    c_int, c_int, c_int, usize, usize, usize,
    T, Handle, usize, usize, Handle, usize, usize, T, Handle, usize, usize,
    *mut Handle, *mut Handle,
) -> c_int;

const COLUMN_MAJOR: c_int = 102;
const AS_IT_IS: c_int = 111;
const TRANSPOSED: c_int = 112;

/// Both operands go through local memory, in steps of 16.
#[rustfmt::skip]
const COMMON_TUNING: &Parameters = &[
    (c"GEMMK", 0), (c"KREG", 1), (c"KWG", 16), (c"KWI", 2),
    (c"SA", 1), (c"SB", 1), (c"STRM", 1), (c"STRN", 1), (c"MDIMA", 16), (c"MDIMC", 16),
];

trait Precision: Pod + From<i16> + Into<f64> {
    const GEMM: &[u8];
    const TUNING: &Parameters;
}

impl Precision for f32 {
    const GEMM: &[u8] = b"CLBlastSgemm";
    #[rustfmt::skip]
    const TUNING: &Parameters =
        &[(c"MWG", 128), (c"NWG", 128), (c"NDIMB", 16), (c"NDIMC", 16), (c"VWM", 4), (c"VWN", 4)];
}

impl Precision for f64 {
    const GEMM: &[u8] = b"CLBlastDgemm";
    #[rustfmt::skip]
    const TUNING: &Parameters =
        &[(c"MWG", 64), (c"NWG", 64), (c"NDIMB", 8), (c"NDIMC", 8), (c"VWM", 2), (c"VWN", 2)];
}

type Timing = fn(&Library, &Gpu) -> Result<Vec<f64>>;

fn timings() -> [(Row, Timing); 2] {
    [
        (
            row("clblast/sgemm", "ms", RATE_TARGET),
            product_times::<f32>,
        ),
        (
            row("clblast/dgemm", "ms", RATE_TARGET),
            product_times::<f64>,
        ),
    ]
}

pub fn rows() -> Vec<Row> {
    timings().map(|(row, _)| row).into()
}

pub fn run(size: Size, rows: &[String]) -> Result<()> {
    // SAFETY: CLBlast's initialisers only build its own tables.
    let Ok(library) = (unsafe { Library::new("libclblast.so.1") }) else {
        for row in rows {
            publish(row, Err(NotRun("CLBlast is not installed".into()).into()));
        }
        return Ok(());
    };
    let gpu = Gpu::warm(size)?;
    for (row, timing) in timings() {
        if rows.contains(&row.name) {
            publish(&row.name, timing(&library, &gpu));
        }
    }
    Ok(())
}

fn product_times<T: Precision>(library: &Library, gpu: &Gpu) -> Result<Vec<f64>> {
    tune::<T>(library, gpu, c"Xgemm", &[COMMON_TUNING, T::TUNING].concat())?;
    tune::<T>(
        library,
        gpu,
        c"GemmRoutine",
        &[(c"XGEMM_MIN_INDIRECT_SIZE", 1)],
    )?;
    // SAFETY: this is the function's type in `clblast_c.h`.
    let gemm = unsafe { library.get::<Gemm<T>>(T::GEMM) }?;

    // Small integers make every order of summing exact.
    let (n, samples, repeats) = gpu.size.pick((128, 1, 1), (4096, 5, 4));
    let matrix = || Vec::from_iter((0..n * n).map(|_| T::from(fastrand::i16(-8..=8))));
    let (a, b) = (matrix(), matrix());
    let upload = |matrix: &[T]| gpu.context.buffer_copying(0, matrix);
    let (on_a, on_b, on_c) = (upload(&a)?, upload(&b)?, upload(&a)?);
    let multiply = |count: u32| {
        let start = Instant::now();
        for _ in 0..count {
            // SAFETY: the handles are live, and each buffer holds n by n values of `T`.
            #[rustfmt::skip]
            let status = unsafe {
                gemm(
                    COLUMN_MAJOR, AS_IT_IS, TRANSPOSED, n, n, n,
                    T::from(1), on_a.raw(), 0, n, on_b.raw(), 0, n, T::from(0), on_c.raw(), 0, n,
                    &mut gpu.queue.raw(), null_mut(),
                )
            };
            ensure!(status == 0, "CLBlast's product gave status {status}");
        }
        gpu.queue.finish()?;
        Ok((start.elapsed() / count).as_secs_f64() * 1e3)
    };
    multiply(1)?;
    gpu.regain_speed()?;
    let times = (0..samples).map(|_| multiply(repeats)).collect();
    check(n, &a, &b, &gpu.queue.read_all(&on_c, &[])?)?;
    times
}

fn tune<T>(library: &Library, gpu: &Gpu, kernel: &CStr, parameters: &Parameters) -> Result<()> {
    let (names, values): (Vec<_>, Vec<_>) = (parameters.iter())
        .map(|&(name, value)| (name.as_ptr(), value))
        .unzip();
    let bits = 8 * size_of::<T>() as c_int;
    // SAFETY: this is the function's type in `clblast_c.h`, and both lists have the length given.
    let status = unsafe {
        let set = library.get::<OverrideParameters>(b"CLBlastOverrideParameters")?;
        set(
            gpu.device.raw(),
            kernel.as_ptr(),
            bits,
            names.len(),
            names.as_ptr(),
            values.as_ptr(),
        )
    };
    ensure!(
        status == 0,
        "CLBlast refused the parameters with status {status}"
    );
    Ok(())
}

/// Freivalds' test of C = A·Bᵀ: both sides times a random vector, which costs only n² steps.
fn check<T: Precision>(n: usize, a: &[T], b: &[T], c: &[T]) -> Result<()> {
    let x = Vec::from_iter((0..n).map(|_| f64::from(fastrand::u16(1..))));
    let times = |matrix: &[T], x: &[f64]| {
        let mut product = vec![0.0; n];
        for (column, factor) in matrix.chunks(n).zip(x) {
            for (sum, &value) in product.iter_mut().zip(column) {
                *sum += value.into() * factor;
            }
        }
        product
    };
    let dot = |column: &[T]| {
        column
            .iter()
            .zip(&x)
            .map(|(&value, x)| value.into() * x)
            .sum()
    };
    if times(c, &x) != times(a, &Vec::from_iter(b.chunks(n).map(dot))) {
        bail!("the product is wrong");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn one_wrong_element_fails_the_check() {
        let (a, b) = ([1f32, 2.0, 3.0, 4.0], [5.0, 6.0, 7.0, 8.0]);
        assert!(super::check(2, &a, &b, &[26.0, 38.0, 30.0, 44.0]).is_ok());
        assert!(super::check(2, &a, &b, &[26.0, 38.0, 31.0, 44.0]).is_err());
    }
}
