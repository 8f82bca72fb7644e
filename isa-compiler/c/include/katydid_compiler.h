/* Katydid's compiler: OpenCL SPIR-V to NVIDIA Hopper (sm_90) machine code.
 *
 * It needs no GPU, reads no file and keeps no state. Every function is thread-safe.
 * Structures keep their layout in later releases, but for those that say they may grow. */

#ifndef KATYDID_COMPILER_H
#define KATYDID_COMPILER_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Compiling ---- */

/* OpenCL's build options of these names. None implies another. */
#define KATYDID_DENORMS_ARE_ZERO (1u << 0)
#define KATYDID_MAD_ENABLE (1u << 1)
#define KATYDID_NO_SIGNED_ZEROS (1u << 2)
#define KATYDID_FINITE_MATH_ONLY (1u << 3)
#define KATYDID_UNSAFE_MATH_OPTIMIZATIONS (1u << 4)
#define KATYDID_FP32_CORRECTLY_ROUNDED_DIVIDE_SQRT (1u << 5)
#define KATYDID_UNIFORM_WORK_GROUP_SIZE (1u << 6)
#define KATYDID_OPT_DISABLE (1u << 7)

struct katydid_bytes {
    const void *data;
    size_t size;
};

/* A specialisation constant. A boolean takes one byte. */
struct katydid_constant {
    uint32_t id;
    struct katydid_bytes value;
};

struct katydid_module {
    /* SPIR-V 1.0 to 1.4, for OpenCL with 64-bit addresses. */
    struct katydid_bytes spirv;
    const struct katydid_constant *constants;
    size_t constant_count;
};

enum katydid_argument_kind {
    KATYDID_ARGUMENT_GLOBAL = 0,   /* A 64-bit address. */
    KATYDID_ARGUMENT_CONSTANT = 1, /* A 64-bit address. */
    KATYDID_ARGUMENT_LOCAL = 2,    /* A 32-bit offset in shared memory. */
    KATYDID_ARGUMENT_VALUE = 3,    /* The caller's bytes. */
    KATYDID_ARGUMENT_IMAGE = 4,    /* A struct katydid_image. */
    KATYDID_ARGUMENT_SAMPLER = 5,  /* 32 bits of OpenCL C's CLK_ constants. */
};

struct katydid_argument {
    /* Empty if the module has no name for it. */
    const char *name;
    uint32_t kind;
    /* Its place in constant bank 0. */
    uint32_t offset, size;
    /* What the offset of a local argument must be a multiple of; otherwise 0. */
    uint32_t local_alignment;
};

/* May grow at its end. */
struct katydid_kernel {
    const char *name;
    /* Position-independent. It is loaded at a multiple of 128, and starts at its first byte. */
    struct katydid_bytes code;
    const struct katydid_argument *arguments;
    size_t argument_count;
    /* The launch descriptor's register and barrier counts. */
    uint32_t registers, barriers;
    /* The end of the kernel's own shared memory. Local arguments go after it. */
    uint32_t shared_bytes;
    /* Each thread's local memory, spills included. */
    uint32_t private_bytes;
    /* What the launch header and the arguments take of constant bank 0. */
    uint32_t bank_bytes;
    uint32_t max_group_size;
    /* Zeros where the kernel requires nothing. */
    uint32_t required_group_size[3], required_sub_groups;
    /* 1 if a launch needs a printf buffer. */
    uint32_t prints;
};

/* May grow at its end. It owns all that it points to. */
struct katydid_program {
    /* Null, or the build log of a failure, in which case the rest is empty. */
    const char *error;
    const struct katydid_kernel *const *kernels;
    size_t kernel_count;
    /* Program-scope variables and constants, to be loaded at a multiple of 128. */
    struct katydid_bytes data;
    /* The offsets in `data` of 64-bit words, to each of which the loader adds data's address. */
    const size_t *relocations;
    size_t relocation_count;
};

/* Links the modules by name and compiles every kernel. The result is never null.
 * `libclc` is that project's spirv64-mesa3d-.spv. With null, a program fails only if it calls one
 * of the few maths functions that come from there. */
const struct katydid_program *katydid_compile(const struct katydid_module *modules,
                                              size_t module_count, uint32_t flags,
                                              const struct katydid_bytes *libclc);

/* Null is allowed. */
void katydid_program_free(const struct katydid_program *program);

/* ---- Launching ---- */

/* Where the compute class's shared and local memory windows must be set. */
#define KATYDID_SHARED_WINDOW (UINT64_C(0xfe) << 32)
#define KATYDID_LOCAL_WINDOW (UINT64_C(0xff) << 32)

/* The start of constant bank 0. An NDRange may be several launches, each a box of groups of one
 * size, so: global id = first_global_id + hardware group id * local_size + local id. */
struct katydid_launch_header {
    uint32_t local_size[3];
    uint32_t work_dim;
    /* Of this launch's first work-item, with the global offset, and of its first group. */
    uint64_t first_global_id[3], first_group[3];
    /* Of the whole NDRange. */
    uint64_t group_count[3], global_size[3], global_offset[3];
    uint32_t enqueued_local_size[3];
    uint32_t reserved;
    /* The addresses of the program's data, and of a struct katydid_printf_header. */
    uint64_t data_segment, printf_buffer;
    uint64_t padding;
};

/* An image is linear memory. The aligned words that hold its first and last bytes must be mapped. */
struct katydid_image {
    /* A multiple of a channel's size. The pitches are multiples of a texel's. */
    uint64_t address;
    /* Between the slices of a volume, or the layers of either kind of array. */
    uint64_t slice_pitch;
    /* Layers come after the last dimension. */
    uint32_t extent[3];
    uint32_t row_pitch;
    uint32_t format[4];
};

/* Sets image->format from a cl_channel_order and a cl_channel_type.
 * Returns the size of a texel, or 0 if kernels cannot use the format. */
uint32_t katydid_set_image_format(struct katydid_image *image, uint32_t order, uint32_t type);

/* A launch starts with `used` at 0, and `capacity` bytes for records after this header. */
struct katydid_printf_header {
    uint64_t used, capacity;
};

/* Turns records, the lesser of `used` and `capacity` bytes, into text with no NUL. Stores as much
 * as `room` allows, and returns the whole length. `data_address` is the launch's data_segment. */
size_t katydid_format_printf(const struct katydid_program *program, uint64_t data_address,
                             struct katydid_bytes records, char *text, size_t room);

#ifdef __cplusplus
}
#endif

#endif
