/* A kernel waits on a user event while other commands of its queue pass it.
 *
 *   cc examples/user_event.c -lOpenCL -o user_event && katydid run -- ./user_event
 */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 4096, FILLING = 7 };

static const char *source =
    "kernel void add_squares(global uint *numbers) {\n"
    "    uint i = get_global_id(0);\n"
    "    numbers[i] += i * i;\n"
    "}\n";

static void check(cl_int error, const char *what) {
    if (error == CL_SUCCESS) return;
    fprintf(stderr, "cannot %s: OpenCL error %d\n", what, error);
    exit(EXIT_FAILURE);
}

static cl_device_id first_gpu(void) {
    cl_platform_id platform;
    cl_device_id device;
    char platform_name[256], device_name[256];
    check(clGetPlatformIDs(1, &platform, NULL), "find a platform");
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, NULL), "find a GPU");
    check(clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof platform_name, platform_name, NULL), "name it");
    check(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof device_name, device_name, NULL), "name it");
    printf("Platform: %s\nDevice:   %s\n", platform_name, device_name);
    return device;
}

static cl_kernel build_kernel(cl_context context, cl_device_id device) {
    cl_int error;
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &error);
    check(error, "create the program");
    error = clBuildProgram(program, 1, &device, "", NULL, NULL);
    if (error != CL_SUCCESS) {
        static char log[1 << 16];
        clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
        fprintf(stderr, "%s\n", log);
    }
    check(error, "build the program");
    cl_kernel kernel = clCreateKernel(program, "add_squares", &error);
    check(error, "create the kernel");
    clReleaseProgram(program);
    return kernel;
}

static const char *status_of(cl_event event) {
    static const char *names[] = {"complete", "running", "submitted", "queued"};
    cl_int status;
    check(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL), "ask for a status");
    return status < 0 ? "failed" : names[status];
}

int main(void) {
    cl_int error;
    cl_device_id device = first_gpu();
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &error);
    check(error, "create a context");
    cl_queue_properties out_of_order[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0};
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, out_of_order, &error);
    check(error, "create a queue");

    static cl_uint numbers[COUNT];
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof numbers, NULL, &error);
    check(error, "create a buffer");
    cl_kernel kernel = build_kernel(context, device);
    check(clSetKernelArg(kernel, 0, sizeof buffer, &buffer), "set the argument");

    cl_event go = clCreateUserEvent(context, &error), launch, fill;
    check(error, "create a user event");
    size_t items = COUNT;
    check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 1, &go, &launch), "enqueue the kernel");
    printf("The kernel is %s, behind a user event.\n", status_of(launch));

    cl_uint filling = FILLING;
    check(clEnqueueFillBuffer(queue, buffer, &filling, sizeof filling, 0, sizeof numbers, 0, NULL, &fill), "fill");
    check(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof numbers, numbers, 1, &fill, NULL), "read");
    printf("A later fill is %s and a read has seen its %u; the kernel is still %s.\n", status_of(fill),
           numbers[COUNT - 1], status_of(launch));

    check(clSetUserEventStatus(go, CL_COMPLETE), "set the user event");
    check(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof numbers, numbers, 1, &launch, NULL), "read");
    printf("The user event is set, and the kernel is %s.\n", status_of(launch));

    int right = 0;
    for (cl_uint i = 0; i < COUNT; i++) right += numbers[i] == FILLING + i * i;
    printf("%d of %d results are right.\n", right, COUNT);

    clReleaseEvent(fill);
    clReleaseEvent(launch);
    clReleaseEvent(go);
    clReleaseKernel(kernel);
    clReleaseMemObject(buffer);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    return right == COUNT ? EXIT_SUCCESS : EXIT_FAILURE;
}
