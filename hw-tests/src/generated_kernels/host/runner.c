// Runs kernels that were compiled for the host, with a coroutine for each work-item of one group.
// Usage: runner LIBRARY <LAUNCHES >OUTPUTS

#include <dlfcn.h>
#include <err.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>

enum { STACK_BYTES = 4 << 20, ALIGNMENT = 128 };

// Then come the bytes of the output, and those of the input.
static struct { uint64_t seed, output_bytes, input_bytes, count, wide, width, size; } launch;
static void (*kernel)(char *out, const char *in, int count, uint64_t wide, char *again);
static char *output, *input;
static ucontext_t scheduler, work_items[MAX_GROUP_SIZE];
static char stacks[MAX_GROUP_SIZE][STACK_BYTES];
static int current, finished;

int host_id(void) { return current; }
int host_width(void) { return launch.width; }
int host_size(void) { return launch.size; }

void host_barrier(void) { swapcontext(&work_items[current], &scheduler); }

static void run_work_item(void) {
    kernel(output, input, launch.count, launch.wide, output);
    finished++;
}

static void run_group(void) {
    for (current = 0; current < host_size(); current++) {
        ucontext_t *context = &work_items[current];
        getcontext(context);
        context->uc_stack = (stack_t){.ss_sp = stacks[current], .ss_size = STACK_BYTES};
        context->uc_link = &scheduler;
        makecontext(context, run_work_item, 0);
    }
    for (finished = 0; finished == 0;)
        for (current = 0; current < host_size(); current++)
            swapcontext(&scheduler, &work_items[current]);
    if (finished != host_size()) errx(1, "not all work-items reached a barrier");
}

static char *read_buffer(size_t size) {
    void *bytes;
    if (posix_memalign(&bytes, ALIGNMENT, size) || fread(bytes, 1, size, stdin) != size)
        errx(1, "cannot read a buffer");
    return bytes;
}

int main(int count, char **arguments) {
    if (count != 2) errx(2, "usage: runner LIBRARY");
    void *library = dlopen(arguments[1], RTLD_NOW);
    if (!library) errx(1, "%s", dlerror());
    while (fread(&launch, sizeof launch, 1, stdin) == 1) {
        char name[32];
        snprintf(name, sizeof name, "generated%lu", launch.seed);
        if (!(kernel = dlsym(library, name))) errx(1, "%s", dlerror());
        output = read_buffer(launch.output_bytes);
        input = read_buffer(launch.input_bytes);
        run_group();
        fwrite(output, 1, launch.output_bytes, stdout);
        free(output);
        free(input);
    }
}
