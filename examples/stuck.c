/* A program that hangs, because it never sets one of its user events. Katydid says which:
 *
 *     cc examples/stuck.c -lOpenCL -o stuck
 *     katydid run --trace timeline.json -- ./stuck
 */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>

static const char *SOURCE =
    "kernel void prepare(global float *data) { data[get_global_id(0)] = get_global_id(0); }\n"
    "kernel void solve(global float *data) { data[get_global_id(0)] = sqrt(data[get_global_id(0)]); }\n"
    "kernel void publish(global float *data) { data[get_global_id(0)] += 1; }\n";

static cl_kernel kernel_on(cl_program program, const char *name, cl_mem data) {
    cl_kernel kernel = clCreateKernel(program, name, NULL);
    clSetKernelArg(kernel, 0, sizeof data, &data);
    return kernel;
}

int main(void) {
    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL)) {
        fputs("no OpenCL device\n", stderr);
        return 1;
    }
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue compute = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_command_queue transfer = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &SOURCE, NULL, NULL);
    if (clBuildProgram(program, 1, &device, "", NULL, NULL)) {
        fputs("the build failed\n", stderr);
        return 1;
    }

    size_t items = 1 << 18, bytes = items * sizeof(float);
    cl_mem data = clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, NULL, NULL);
    cl_mem saved = clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, NULL, NULL);
    cl_kernel prepare = kernel_on(program, "prepare", data);
    cl_kernel solve = kernel_on(program, "solve", data);
    cl_kernel publish = kernel_on(program, "publish", data);
    cl_event solved, published;
    float first;

    cl_event input_ready = clCreateUserEvent(context, NULL);
    cl_event output_wanted = clCreateUserEvent(context, NULL);

    clEnqueueNDRangeKernel(compute, prepare, 1, NULL, &items, NULL, 1, &input_ready, NULL);
    clEnqueueNDRangeKernel(compute, solve, 1, NULL, &items, NULL, 0, NULL, &solved);
    clEnqueueCopyBuffer(transfer, data, saved, 0, 0, bytes, 1, &solved, NULL);
    clEnqueueNDRangeKernel(compute, publish, 1, NULL, &items, NULL, 1, &output_wanted, &published);
    clEnqueueReadBuffer(transfer, data, CL_FALSE, 0, sizeof first, &first, 1, &published, NULL);

    clSetUserEventStatus(input_ready, CL_COMPLETE);
    clFinish(transfer);

    printf("%g\n", first);
    return 0;
}
