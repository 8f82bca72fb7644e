/* Uses what the example does not. Standard input is calls.spvasm, assembled. */

#include <assert.h>
#include <katydid_compiler.h>
#include <stdio.h>
#include <string.h>

static char spirv[4096];

static int fails_with(struct katydid_module module, uint32_t flags, const char *words) {
    const struct katydid_program *program = katydid_compile(&module, 1, flags, NULL);
    int fails = program->error && strstr(program->error, words) && !program->kernel_count;
    katydid_program_free(program);
    return fails;
}

static int holds(struct katydid_bytes code, uint32_t word) {
    for (size_t at = 0; at < code.size; at += sizeof word)
        if (!memcmp((const char *)code.data + at, &word, sizeof word)) return 1;
    return 0;
}

int main(void) {
    struct katydid_module module = {{spirv, fread(spirv, 1, sizeof spirv, stdin)}, NULL, 0};
    uint32_t value = 0x12345678;
    struct katydid_constant constant = {7, {&value, sizeof value}};
    module.constants = &constant, module.constant_count = 1;

    const struct katydid_program *program = katydid_compile(&module, 1, KATYDID_OPT_DISABLE, NULL);
    assert(!program->error && program->kernel_count == 1);
    const struct katydid_kernel *kernel = program->kernels[0];
    assert(holds(kernel->code, value) && kernel->prints && kernel->required_group_size[1] == 4);

    assert(program->data.size >= 3 && !memcmp(program->data.data, "<%x>", 5));
    uint64_t data_address = 1 << 20, record[] = {0, data_address, value};
    struct katydid_bytes records = {record, sizeof record};
    char text[8] = "-------";
    assert(katydid_format_printf(program, data_address, records, NULL, 0) == 10);
    assert(katydid_format_printf(program, data_address, records, text, 4) == 10);
    assert(!strcmp(text, "<123---"));
    katydid_program_free(program);
    katydid_program_free(NULL);

    struct katydid_image image;
    assert(katydid_set_image_format(&image, 0x10b5, 0x10de) == 16); /* CL_RGBA, CL_FLOAT */
    assert(image.format[0] == 0x10de10b5 && katydid_set_image_format(&image, 0x10b5, 1) == 0);

    assert(fails_with(module, 1u << 20, "flag 0x100000"));
    constant.value.size = 2;
    assert(fails_with(module, 0, "no specialisation constant 7 of 2 bytes"));
    module.spirv = (struct katydid_bytes){NULL, 0};
    assert(fails_with(module, 0, "malformed"));
    return 0;
}
