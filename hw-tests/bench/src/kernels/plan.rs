//! One kernel's launch, and the check of what it wrote.

use anyhow::{Result, ensure};
use opencl_client::{Buffer, Kernel, Queue, Range};

use crate::gpu::{Gpu, device_time, microseconds};

const SAMPLES: usize = 5;
/// The check reads this many runs of elements: the first, the last, and others at random.
const WINDOWS: usize = 32;
const WINDOW: usize = 8;

/// Random values by index, the same as `gpu.cl` makes.
#[derive(Clone, Copy)]
pub struct Noise(pub u32);

/// A parameter after the output. Buffers have their length in elements.
pub enum Input {
    Words(Noise, usize),
    Floats(Noise, usize),
    Doubles(Noise, usize),
    Count(usize),
    Float(f32),
}

/// The type of an output's elements. Floats have a tolerance, which is relative above 1.
#[derive(Clone, Copy)]
pub enum Element {
    Byte,
    Word,
    Float(f64),
    Double(f64),
}

/// The first parameter is the output, which starts as zeros.
pub struct Plan {
    pub output: (Element, usize),
    pub inputs: Vec<Input>,
    pub range: Range,
    /// The right value of an element of the output.
    pub expected: Box<dyn Fn(usize) -> f64>,
}

pub fn groups(items: usize, group: usize) -> Range {
    Range::new(&[items]).in_groups(&[group])
}

pub fn tiles(width: usize, height: usize) -> Range {
    Range::new(&[width, height]).in_groups(&[16, 16])
}

impl Noise {
    pub fn word(self, index: usize) -> u32 {
        let x = (index as u32)
            .wrapping_mul(0x9e37_79b1)
            .wrapping_add(self.0.wrapping_mul(0x85eb_ca6b));
        let x = (x ^ x >> 16).wrapping_mul(0x7feb_352d);
        let x = (x ^ x >> 15).wrapping_mul(0x846c_a68b);
        x ^ x >> 16
    }

    pub fn byte(self, index: usize) -> u8 {
        self.word(index / 4).to_le_bytes()[index % 4]
    }

    /// From 0 to 1, and exact as a float.
    pub fn real(self, index: usize) -> f64 {
        f64::from(self.word(index) >> 8) / f64::from(1 << 24)
    }
}

impl Element {
    fn bytes(self) -> usize {
        match self {
            Self::Byte => 1,
            Self::Word | Self::Float(_) => 4,
            Self::Double(_) => 8,
        }
    }

    fn value_and_tolerance(self, bytes: &[u8]) -> (f64, f64) {
        match self {
            Self::Byte => (bytes[0].into(), 0.0),
            Self::Word => (bytemuck::pod_read_unaligned::<u32>(bytes).into(), 0.0),
            Self::Float(tolerance) => {
                (bytemuck::pod_read_unaligned::<f32>(bytes).into(), tolerance)
            }
            Self::Double(tolerance) => (bytemuck::pod_read_unaligned(bytes), tolerance),
        }
    }
}

impl Input {
    /// Sets the argument, and gives the buffer that must be kept for it.
    fn bind(&self, gpu: &Gpu, kernel: &Kernel, index: u32) -> Result<Option<Buffer>> {
        let (maker, bytes, Noise(seed), count) = match *self {
            Self::Words(noise, count) => ("make_words", 4, noise, count),
            Self::Floats(noise, count) => ("make_floats", 4, noise, count),
            Self::Doubles(noise, count) => ("make_doubles", 8, noise, count),
            Self::Count(count) => {
                return Ok(kernel.set(index, &u32::try_from(count)?).map(|()| None)?);
            }
            Self::Float(value) => return Ok(kernel.set(index, &value).map(|()| None)?),
        };
        let buffer = gpu.context.buffer(0, bytes * count)?;
        gpu.queue
            .launch(&gpu.program.kernel(maker, &[&buffer, &seed])?, count, &[])?
            .wait()?;
        kernel.set(index, &buffer)?;
        Ok(Some(buffer))
    }
}

impl Plan {
    /// Microseconds on the device, for each of a few launches.
    pub fn time(&self, gpu: &Gpu, queue: &Queue, kernel: &Kernel) -> Result<Vec<f64>> {
        let bytes = self.output.0.bytes() * self.output.1;
        let output = gpu.context.buffer(0, bytes)?;
        kernel.set(0, &output)?;
        let _inputs = (1..)
            .zip(&self.inputs)
            .map(|(index, input)| input.bind(gpu, kernel, index))
            .collect::<Result<Vec<_>>>()?;
        gpu.regain_speed()?;
        let launch = |_| {
            queue.fill(&output, 0, bytes, &[0u32], &[])?;
            queue.launch(kernel, self.range, &[])
        };
        let launches = (0..=gpu.size.pick(1, SAMPLES))
            .map(launch)
            .collect::<Result<Vec<_>, _>>()?;
        self.check(queue, &output)?;
        launches[1..]
            .iter()
            .map(|launch| device_time(launch).map(microseconds))
            .collect()
    }

    fn check(&self, queue: &Queue, output: &Buffer) -> Result<()> {
        let (element, count) = self.output;
        let window = WINDOW.min(count);
        let mut rng = fastrand::Rng::with_seed(1);
        let starts = (2..WINDOWS)
            .map(|_| rng.usize(..=count - window))
            .chain([0, count - window]);
        for start in starts {
            let mut bytes = vec![0u8; window * element.bytes()];
            queue.read(output, start * element.bytes(), &mut bytes, &[])?;
            for (index, bytes) in (start..).zip(bytes.chunks(element.bytes())) {
                let ((found, tolerance), expected) =
                    (element.value_and_tolerance(bytes), (self.expected)(index));
                let is_close = (found - expected).abs() <= tolerance * expected.abs().max(1.0);
                ensure!(is_close, "element {index} is {found}, not {expected}");
            }
        }
        Ok(())
    }
}
