/* Heat spreads over a plate that is cut into strips, with one MPI rank and one GPU to each.
 *
 * A whole step is enqueued before its halos exist. The rows that need them wait behind a user
 * event, and the GPU computes the rest of the strip while MPI carries them.
 *
 *   mpicc examples/mpi_halo.c -lOpenCL -o mpi_halo && mpirun -n 4 katydid run -- ./mpi_halo
 */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <CL/cl_ext.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The plate wraps around at its edges. Whole numbers make the answer exact. */
enum { WIDTH = 64, HEIGHT = 48, STEPS = 20, MOST_GPUS = 64 };
typedef cl_uint Row[WIDTH];

static const char *source =
    "kernel void spread(global const uint *old, global uint *next) {\n"
    "    uint x = get_global_id(0), width = get_global_size(0), row = get_global_id(1) * width;\n"
    "    uint sides = old[row + (x + 1) % width] + old[row + (x + width - 1) % width];\n"
    "    next[row + x] = (4 * old[row + x] + sides + old[row - width + x] + old[row + width + x]) / 8;\n"
    "}\n";

typedef struct {
    int rows, above, below;
    cl_context context;
    cl_command_queue queue;
    cl_kernel kernel;
    /* Each holds a halo row, the strip's own rows, and another halo row. */
    cl_mem old, next;
} Strip;

static void check(cl_int error, const char *what) {
    if (error == CL_SUCCESS) return;
    fprintf(stderr, "cannot %s: OpenCL error %d\n", what, error);
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

/* The ranks of a machine take its GPUs in turn. A scheduler may show each rank only its own. */
static cl_device_id own_gpu(int rank) {
    MPI_Comm machine;
    int place;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &place);
    MPI_Comm_free(&machine);

    cl_platform_id platform;
    cl_device_id gpus[MOST_GPUS];
    cl_uint count;
    check(clGetPlatformIDs(1, &platform, NULL), "find a platform");
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, MOST_GPUS, gpus, &count), "find a GPU");
    cl_device_id gpu = gpus[place % count];

    cl_device_pci_bus_info_khr pci;
    check(clGetDeviceInfo(gpu, CL_DEVICE_PCI_BUS_INFO_KHR, sizeof pci, &pci, NULL), "locate the GPU");
    printf("Rank %d has the GPU at %04x:%02x:%02x.%x\n", rank, pci.pci_domain, pci.pci_bus, pci.pci_device,
           pci.pci_function);
    fflush(stdout);
    return gpu;
}

static Strip open_strip(int rank, int ranks, Row *plate) {
    Strip strip = {.rows = HEIGHT / ranks, .above = (rank + ranks - 1) % ranks, .below = (rank + 1) % ranks};
    cl_int error;
    cl_device_id gpu = own_gpu(rank);
    strip.context = clCreateContext(NULL, 1, &gpu, NULL, NULL, &error);
    check(error, "create a context");
    cl_queue_properties out_of_order[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0};
    strip.queue = clCreateCommandQueueWithProperties(strip.context, gpu, out_of_order, &error);
    check(error, "create a queue");

    cl_program program = clCreateProgramWithSource(strip.context, 1, &source, NULL, &error);
    check(error, "create the program");
    check(clBuildProgram(program, 1, &gpu, "", NULL, NULL), "build the program");
    strip.kernel = clCreateKernel(program, "spread", &error);
    check(error, "create the kernel");
    clReleaseProgram(program);

    strip.old = clCreateBuffer(strip.context, CL_MEM_READ_WRITE, (strip.rows + 2) * sizeof(Row), NULL, &error);
    check(error, "create a buffer");
    strip.next = clCreateBuffer(strip.context, CL_MEM_READ_WRITE, (strip.rows + 2) * sizeof(Row), NULL, &error);
    check(error, "create a buffer");
    check(clEnqueueWriteBuffer(strip.queue, strip.old, CL_TRUE, sizeof(Row), strip.rows * sizeof(Row),
                               plate[rank * strip.rows], 0, NULL, NULL), "write the strip");
    return strip;
}

static void close_strip(Strip *strip) {
    clReleaseMemObject(strip->next);
    clReleaseMemObject(strip->old);
    clReleaseKernel(strip->kernel);
    clReleaseCommandQueue(strip->queue);
    clReleaseContext(strip->context);
}

static void enqueue_rows(Strip *strip, size_t first, size_t count, const cl_event *after) {
    size_t offset[] = {0, first}, size[] = {WIDTH, count};
    check(clEnqueueNDRangeKernel(strip->queue, strip->kernel, 2, offset, size, NULL, after != NULL, after, NULL),
          "enqueue the kernel");
}

static void step(Strip *strip) {
    enum { TOP, BOTTOM, SIDES };
    const size_t edge_row[SIDES] = {1, strip->rows}, halo_row[SIDES] = {0, strip->rows + 1};
    Row edge[SIDES], halo[SIDES];
    cl_event fetched[SIDES];
    cl_int error;
    cl_event arrived = clCreateUserEvent(strip->context, &error);
    check(error, "create a user event");
    check(clSetKernelArg(strip->kernel, 0, sizeof(cl_mem), &strip->old), "set an argument");
    check(clSetKernelArg(strip->kernel, 1, sizeof(cl_mem), &strip->next), "set an argument");

    for (int side = TOP; side < SIDES; side++) {
        cl_event placed;
        check(clEnqueueWriteBuffer(strip->queue, strip->old, CL_FALSE, halo_row[side] * sizeof(Row), sizeof(Row),
                                   halo[side], 1, &arrived, &placed), "write a halo");
        enqueue_rows(strip, edge_row[side], 1, &placed);
        clReleaseEvent(placed);
        /* This passes the commands that are held, though it is in their queue. */
        check(clEnqueueReadBuffer(strip->queue, strip->old, CL_FALSE, edge_row[side] * sizeof(Row), sizeof(Row),
                                  edge[side], 0, NULL, &fetched[side]), "read an edge");
    }
    enqueue_rows(strip, 2, strip->rows - 2, NULL);
    check(clFlush(strip->queue), "start the work");

    check(clWaitForEvents(SIDES, fetched), "wait for the edges");
    MPI_Sendrecv(edge[TOP], WIDTH, MPI_UINT32_T, strip->above, TOP, halo[BOTTOM], WIDTH, MPI_UINT32_T, strip->below,
                 TOP, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(edge[BOTTOM], WIDTH, MPI_UINT32_T, strip->below, BOTTOM, halo[TOP], WIDTH, MPI_UINT32_T,
                 strip->above, BOTTOM, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    check(clSetUserEventStatus(arrived, CL_COMPLETE), "set the user event");
    check(clFinish(strip->queue), "finish the step");

    clReleaseEvent(fetched[TOP]);
    clReleaseEvent(fetched[BOTTOM]);
    clReleaseEvent(arrived);
    cl_mem newest = strip->next;
    strip->next = strip->old;
    strip->old = newest;
}

static void step_on_host(Row *plate) {
    static Row next[HEIGHT];
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++) {
            cl_uint sides = plate[y][(x + 1) % WIDTH] + plate[y][(x + WIDTH - 1) % WIDTH];
            cl_uint ends = plate[(y + 1) % HEIGHT][x] + plate[(y + HEIGHT - 1) % HEIGHT][x];
            next[y][x] = (4 * plate[y][x] + sides + ends) / 8;
        }
    }
    memcpy(plate, next, sizeof next);
}

static int agrees_with_host(Row *result, Row *plate) {
    for (int i = 0; i < STEPS; i++) step_on_host(plate);
    cl_uint checksum = 0;
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++) checksum = checksum * 31 + result[y][x];
    int agrees = memcmp(result, plate, HEIGHT * sizeof(Row)) == 0;
    printf("Checksum %08x after %d steps, which is %s.\n", checksum, STEPS, agrees ? "the host's too" : "WRONG");
    return agrees;
}

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (HEIGHT % ranks != 0 || HEIGHT / ranks < 3) {
        if (rank == 0) fprintf(stderr, "%d ranks cannot take equal strips, of three rows or more, from %d\n", ranks, HEIGHT);
        MPI_Finalize();
        return EXIT_FAILURE;
    }

    static Row plate[HEIGHT], own[HEIGHT], result[HEIGHT];
    for (cl_uint y = 0; y < HEIGHT; y++)
        for (cl_uint x = 0; x < WIDTH; x++) plate[y][x] = (y * WIDTH + x) * 2654435761u >> 8;

    Strip strip = open_strip(rank, ranks, plate);
    for (int i = 0; i < STEPS; i++) step(&strip);
    check(clEnqueueReadBuffer(strip.queue, strip.old, CL_TRUE, sizeof(Row), strip.rows * sizeof(Row), own, 0, NULL, NULL),
          "read the strip");
    MPI_Gather(own, strip.rows * WIDTH, MPI_UINT32_T, result, strip.rows * WIDTH, MPI_UINT32_T, 0, MPI_COMM_WORLD);
    close_strip(&strip);

    int is_right = rank != 0 || agrees_with_host(result, plate);
    MPI_Finalize();
    return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
