/* Compiles SPIR-V through Katydid's compiler alone, says what a launch of each kernel needs, and
 * writes its machine code to KERNEL.bin.
 *
 *     cc compile_spirv.c $(pkg-config --cflags --libs katydid-compiler) -o compile_spirv
 *     ./compile_spirv kernels.spv [LIBCLC.spv]
 */

#include <katydid_compiler.h>
#include <stdio.h>
#include <stdlib.h>

static void check(int is_well, const char *path) {
    if (!is_well) {
        perror(path);
        exit(1);
    }
}

static struct katydid_bytes read_file(const char *path) {
    FILE *file = fopen(path, "rb");
    check(file && fseek(file, 0, SEEK_END) == 0, path);
    size_t size = ftell(file);
    rewind(file);
    void *data = malloc(size);
    check(data && fread(data, 1, size, file) == size, path);
    fclose(file);
    return (struct katydid_bytes){data, size};
}

static void show(const struct katydid_kernel *kernel) {
    static const char *kinds[] = {"global", "constant", "local", "value", "image", "sampler"};
    printf("%s: %zu bytes of code, %u registers, %u barriers, %u shared and %u private bytes\n",
           kernel->name, kernel->code.size, kernel->registers, kernel->barriers,
           kernel->shared_bytes, kernel->private_bytes);
    for (size_t i = 0; i < kernel->argument_count; i++) {
        const struct katydid_argument *argument = &kernel->arguments[i];
        printf("  %s %s: %u bytes at c[0][%u]\n", kinds[argument->kind], argument->name,
               argument->size, argument->offset);
    }
}

static void save(const struct katydid_kernel *kernel) {
    char path[FILENAME_MAX];
    snprintf(path, sizeof path, "%s.bin", kernel->name);
    FILE *file = fopen(path, "wb");
    check(file && fwrite(kernel->code.data, kernel->code.size, 1, file) && !fclose(file), path);
}

int main(int argc, char **argv) {
    if (argc < 2) {
        fprintf(stderr, "usage: %s KERNELS.spv [LIBCLC.spv]\n", argv[0]);
        return 2;
    }
    struct katydid_module module = {.spirv = read_file(argv[1])};
    struct katydid_bytes libclc = argc > 2 ? read_file(argv[2]) : (struct katydid_bytes){0};
    const struct katydid_program *program = katydid_compile(&module, 1, 0, argc > 2 ? &libclc : NULL);
    if (program->error) {
        fprintf(stderr, "%s\n", program->error);
        return 1;
    }
    for (size_t i = 0; i < program->kernel_count; i++) {
        show(program->kernels[i]);
        save(program->kernels[i]);
    }
    katydid_program_free(program);
    return 0;
}
