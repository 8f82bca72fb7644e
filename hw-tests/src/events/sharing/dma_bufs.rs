//! `cl_khr_external_memory_dma_buf`.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::ptr::null_mut;

use anyhow::Result;
use memmap2::{MmapOptions, MmapRaw};
use opencl_client::sharing::{DMA_BUF, MEMORY_DEVICES};
use opencl_client::sys::*;
use opencl_client::{Range, code};
use simulator::OtherDriver;

use super::{given, other_driver};
use crate::cases;
use crate::clients::{assert_same, noise};
use crate::events::stage::*;
use crate::ladder::{Outcome, Rung};

const BYTES: usize = 8192;
const WORDS: usize = BYTES / 4;

pub fn rung() -> Rung {
    let mut cases = cases![
        an_image_keeps_the_dma_bufs_pitch,
        each_import_outlives_the_others,
        wrong_imports_are_refused,
    ];
    cases.extend(staged![a_kernel_reads_and_writes_a_foreign_buffer]);
    Rung::new(
        "events_dma_bufs",
        "kernels work on other drivers' memory",
        cases,
    )
}

/// Another driver's buffer, as the host sees it.
pub struct Foreign {
    file: File,
    view: MmapRaw,
}

impl Foreign {
    pub fn new(driver: &OtherDriver, bytes: usize) -> Result<Self> {
        let file = driver.buffer(bytes as u32)?;
        let view = MmapOptions::new().len(bytes).map_raw(&file)?;
        Ok(Self { file, view })
    }

    pub fn descriptor(&self) -> Result<u64> {
        Ok(given(self.file.try_clone()?))
    }

    fn word(&self, index: usize) -> *mut u32 {
        assert!(index < self.view.len() / 4);
        self.view.as_mut_ptr().cast::<u32>().wrapping_add(index)
    }

    pub fn store(&self, words: &[u32]) {
        for (index, &value) in words.iter().enumerate() {
            // SAFETY: the word is aligned and mapped.
            unsafe { self.word(index).write_volatile(value) };
        }
    }

    pub fn load(&self, count: usize) -> Vec<u32> {
        // SAFETY: each word is aligned and mapped.
        Vec::from_iter((0..count).map(|index| unsafe { self.word(index).read_volatile() }))
    }
}

fn a_kernel_reads_and_writes_a_foreign_buffer(stage: &Stage) -> Outcome {
    let (foreign, queue) = (
        Foreign::new(&other_driver()?, BYTES)?,
        stage.queue(IN_ORDER)?,
    );
    // The buffer need not take all of the dma-buf, nor whole pages.
    let used = WORDS - 3;
    let buffer = (stage.context).buffer_with(&[DMA_BUF, foreign.descriptor()?], 0, 4 * used)?;
    let kernel = stage
        .program
        .kernel("step_each", &[&buffer, &3u32, &1u32])?;
    for (seed, queue) in [(1, &queue), (2, &stage.observer)] {
        let mut words = noise::<u32>(seed, WORDS);
        foreign.store(&words);
        queue.acquire(&[&buffer], &[])?;
        queue.launch(&kernel, used, &[])?;
        queue.fill(&buffer, 0, 16, &[0u32], &[])?;
        let read = queue.read_all::<u32>(&buffer, &[])?;
        queue.release(&[&buffer], &[])?.wait()?;
        (words[..used].iter_mut()).for_each(|word| *word = word.wrapping_mul(3).wrapping_add(1));
        words[..4].fill(0);
        assert_same(&foreign.load(WORDS), &words, "the dma-buf");
        assert_same(&read, &words[..used], "the buffer");
    }
    Ok(())
}

fn an_image_keeps_the_dma_bufs_pitch() -> Outcome {
    let (foreign, stage) = (Foreign::new(&other_driver()?, BYTES)?, Stage::new()?);
    let words = noise::<u32>(1, WORDS);
    foreign.store(&words);
    let format = cl_image_format {
        image_channel_order: CL_R,
        image_channel_data_type: CL_UNSIGNED_INT32,
    };
    let (width, height, pitch) = (5, 8, 64);
    let description = cl_image_desc {
        image_type: CL_MEM_OBJECT_IMAGE2D,
        image_width: width,
        image_height: height,
        image_depth: 0,
        image_array_size: 0,
        image_row_pitch: 4 * pitch,
        image_slice_pitch: 0,
        num_mip_levels: 0,
        num_samples: 0,
        buffer: null_mut(),
    };
    let image =
        (stage.context).image_with(&[DMA_BUF, foreign.descriptor()?], &format, &description)?;
    let source = "kernel void gather(image2d_t image, global uint *out) {
        out[get_global_id(1) * get_global_size(0) + get_global_id(0)] =
            read_imageui(image, (int2)(get_global_id(0), get_global_id(1))).x;
    }";
    let (queue, out) = (
        &stage.observer,
        stage.context.buffer(0, 4 * width * height)?,
    );
    let kernel = stage
        .context
        .build(source, "")?
        .kernel("gather", &[&image, &out])?;
    queue.acquire(&[&image], &[])?;
    queue.launch(&kernel, Range::new(&[width, height]), &[])?;
    let expected = words
        .chunks(pitch)
        .take(height)
        .flat_map(|row| &row[..width]);
    assert_same(
        &queue.read_all(&out, &[])?,
        &Vec::from_iter(expected.copied()),
        "the texels",
    );
    Ok(())
}

fn each_import_outlives_the_others() -> Outcome {
    let (foreign, stage) = (Foreign::new(&other_driver()?, BYTES)?, Stage::new()?);
    foreign.store(&[42]);
    let import = || -> Result<_> {
        Ok(stage
            .context
            .buffer_with(&[DMA_BUF, foreign.descriptor()?], 0, 4)?)
    };
    let (first, second) = (import()?, import()?);
    drop((first, foreign));
    stage.observer.acquire(&[&second], &[])?;
    assert_eq!(stage.value(&second)?, 42);
    Ok(())
}

fn wrong_imports_are_refused() -> Outcome {
    let (foreign, stage) = (Foreign::new(&other_driver()?, BYTES)?, Stage::new()?);
    let (file, device) = (File::open("/dev/null")?, stage.device().raw() as u64);
    let (right, wrong) = (foreign.file.as_raw_fd() as u64, file.as_raw_fd() as u64);
    for (properties, flags, bytes, error) in [
        (&[DMA_BUF, wrong][..], 0, 4, CL_INVALID_PROPERTY),
        (&[DMA_BUF, !0], 0, 4, CL_INVALID_PROPERTY),
        (&[DMA_BUF, i32::MAX as u64], 0, 4, CL_INVALID_PROPERTY),
        (&[DMA_BUF, right, DMA_BUF, right], 0, 4, CL_INVALID_PROPERTY),
        (&[MEMORY_DEVICES, device, 0], 0, 4, CL_INVALID_PROPERTY),
        (
            &[MEMORY_DEVICES, 8, 0, DMA_BUF, right],
            0,
            4,
            CL_INVALID_DEVICE,
        ),
        (
            &[DMA_BUF, right],
            CL_MEM_ALLOC_HOST_PTR,
            4,
            CL_INVALID_VALUE,
        ),
        (&[DMA_BUF, right], 0, 0, CL_INVALID_BUFFER_SIZE),
        (&[DMA_BUF, right], 0, BYTES + 1, CL_INVALID_BUFFER_SIZE),
    ] {
        let import = stage.context.buffer_with(properties, flags, bytes);
        assert_eq!(code(import), error, "{properties:x?}, {bytes} bytes");
    }
    // A refused descriptor is still open.
    file.metadata()?;
    foreign.file.metadata()?;
    assert_eq!(
        code(stage.observer.acquire(&[&stage.word(0)?], &[])),
        CL_INVALID_MEM_OBJECT
    );
    Ok(stage.observer.release(&[], &[])?.wait()?)
}
