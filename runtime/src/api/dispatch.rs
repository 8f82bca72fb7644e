//! The dispatch table, and the two symbols through which a loader finds it.

use std::ffi::{c_char, c_void};
use std::ptr;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use super::absent::{self, absent};
use super::arguments::{FromC, Handle};
use super::entry::{c_function, entry};
use super::{
    buffer, build, command, context, device, device_info, event, image, image_format,
    image_transfer, kernel, launch, map, platform, program, queue, release, retain, sampler, svm,
    transfer,
};
use crate::Result;
use crate::core::{Context, Event, HostAddress, Kernel, Memory, Platform, Program, Queue, Sampler};

#[unsafe(no_mangle)]
unsafe extern "C" fn clIcdGetPlatformIDsKHR(
    room: cl_uint,
    ids: *mut cl_platform_id,
    count: *mut cl_uint,
) -> cl_int {
    let outcome = entry!(@call platform::get_ids, room & ids & count);
    outcome.err().unwrap_or(CL_SUCCESS)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clGetExtensionFunctionAddress(name: *const c_char) -> *mut c_void {
    // SAFETY: the caller passes null or a string.
    extension_function(unsafe { FromC::from_c(name) })
}

fn platform_function(platform: Handle<Platform>, name: Option<&[u8]>) -> Result<*mut c_void> {
    platform.get().map(|_| extension_function(name))
}

/// Answers from the table: the address of an exported symbol might be another library's.
fn extension_function(name: Option<&[u8]>) -> *mut c_void {
    macro_rules! slot {
        ($name:ident) => {
            (DISPATCH.$name).map_or(ptr::null_mut(), |function| function as *mut c_void)
        };
    }
    match name.unwrap_or_default() {
        b"clIcdGetPlatformIDsKHR" => slot!(clGetPlatformIDs),
        // ocl-icd asks for this one too.
        b"clGetPlatformInfo" => slot!(clGetPlatformInfo),
        b"clCreateCommandQueueWithPropertiesKHR" => slot!(clCreateCommandQueueWithProperties),
        b"clCreateProgramWithILKHR" => slot!(clCreateProgramWithIL),
        b"clGetKernelSubGroupInfoKHR" => slot!(clGetKernelSubGroupInfoKHR),
        b"clGetKernelSuggestedLocalWorkSizeKHR" => slot!(clGetKernelSuggestedLocalWorkSize),
        name => (super::command_buffer::function(name))
            .or_else(|| super::sharing::function(name))
            .unwrap_or_default(),
    }
}

#[rustfmt::skip]
pub static DISPATCH: cl_icd_dispatch = cl_icd_dispatch {
    clGetPlatformIDs: entry!(platform::get_ids => (room & ids & count)),
    clGetPlatformInfo: entry!(platform::get_info => (platform, name, room & value & size)),
    clUnloadPlatformCompiler: entry!(platform::unload_compiler => (platform)),
    clUnloadCompiler: entry!(|| Ok(()) => ()),
    clGetExtensionFunctionAddress: c_function!((name) {
        // SAFETY: the caller passes null or a string.
        extension_function(unsafe { FromC::from_c(name) })
    }),
    clGetExtensionFunctionAddressForPlatform: c_function!((platform, name) {
        entry!(@call platform_function, platform, name).unwrap_or_default()
    }),

    clGetDeviceIDs: entry!(device::get_ids => (platform, types, room & ids & count)),
    clGetDeviceInfo: entry!(device_info::get => (device, name, room & value & size)),
    clRetainDevice: entry!(device::retain_or_release => (device)),
    clReleaseDevice: entry!(device::retain_or_release => (device)),
    clRetainDeviceEXT: entry!(device::retain_or_release => (device)),
    clReleaseDeviceEXT: entry!(device::retain_or_release => (device)),
    clCreateSubDevices: entry!(device::partition => (device, how, room & ids & count)),
    clCreateSubDevicesEXT: entry!(device::partition => (device, how, room & ids & count)),
    clGetHostTimer: entry!(device::get_host_timer => (device, host)),
    clGetDeviceAndHostTimer: entry!(device::get_both_timers => (device, own, host)),

    clCreateContext: entry!(context::create =>
        (properties, count & devices, callback & data) -> error),
    clCreateContextFromType: entry!(context::create_from_type =>
        (properties, types, callback & data) -> error),
    clRetainContext: entry!(retain::<Context> => (context)),
    clReleaseContext: entry!(release::<Context> => (context)),
    clGetContextInfo: entry!(context::get_info => (context, name, room & value & size)),
    clSetContextDestructorCallback: entry!(context::set_destructor => (context, callback & data)),

    clCreateCommandQueue: entry!(queue::create => (context, device, flags) -> error),
    clCreateCommandQueueWithProperties: entry!(queue::create_with_properties =>
        (context, device, properties) -> error),
    clRetainCommandQueue: entry!(retain::<Queue> => (queue)),
    clReleaseCommandQueue: entry!(release::<Queue> => (queue)),
    clGetCommandQueueInfo: entry!(queue::get_info => (queue, name, room & value & size)),
    clFlush: entry!(queue::flush => (queue)),
    clFinish: entry!(queue::finish => (queue)),

    clCreateBuffer: entry!(buffer::create => (context, flags, size & host) -> error),
    clCreateBufferWithProperties: entry!(buffer::create_with_properties =>
        (context, properties, flags, size & host) -> error),
    clCreateSubBuffer: entry!(buffer::create_sub_buffer => (parent, flags, kind & region) -> error),
    clRetainMemObject: entry!(retain::<Memory> => (memory)),
    clReleaseMemObject: entry!(release::<Memory> => (memory)),
    clGetMemObjectInfo: entry!(buffer::get_info => (memory, name, room & value & size)),
    clSetMemObjectDestructorCallback: entry!(buffer::set_destructor => (memory, callback & data)),

    clEnqueueReadBuffer: entry!(transfer::linear::<CL_COMMAND_READ_BUFFER> =>
        (queue, buffer, blocking, offset, size, host, waits & list & event)),
    clEnqueueWriteBuffer: entry!(transfer::linear::<CL_COMMAND_WRITE_BUFFER> =>
        (queue, buffer, blocking, offset, size, host, waits & list & event)),
    clEnqueueReadBufferRect: entry!(transfer::rectangular::<CL_COMMAND_READ_BUFFER_RECT> =>
        (queue, buffer, blocking, origin, host_origin, extent, row, slice, host_row, host_slice,
         host, waits & list & event)),
    clEnqueueWriteBufferRect: entry!(transfer::rectangular::<CL_COMMAND_WRITE_BUFFER_RECT> =>
        (queue, buffer, blocking, origin, host_origin, extent, row, slice, host_row, host_slice,
         host, waits & list & event)),
    clEnqueueCopyBuffer: entry!(transfer::copy =>
        (queue, source, target, from, to, size, waits & list & event)),
    clEnqueueCopyBufferRect: entry!(transfer::copy_rectangle =>
        (queue, source, target, from, to, extent, from_row, from_slice, to_row, to_slice,
         waits & list & event)),
    clEnqueueFillBuffer: entry!(transfer::fill =>
        (queue, buffer, pattern & pattern_size, offset, size, waits & list & event)),
    clEnqueueMigrateMemObjects: entry!(transfer::migrate =>
        (queue, count & buffers, flags, waits & list & event)),
    clEnqueueMapBuffer: entry!(map::map_buffer =>
        (queue, buffer, blocking, flags, offset, size, waits & list & event) -> error),
    clEnqueueUnmapMemObject: entry!(map::unmap_object =>
        (queue, buffer, address, waits & list & event)),

    clCreateImage: entry!(image::create => (context, flags, format, description, host) -> error),
    clCreateImageWithProperties: entry!(image::create_with_properties =>
        (context, properties, flags, format, description, host) -> error),
    clCreateImage2D: entry!(image::create_2d =>
        (context, flags, format, width, height, row, host) -> error),
    clCreateImage3D: entry!(image::create_3d =>
        (context, flags, format, width, height, depth, row, slice, host) -> error),
    clGetSupportedImageFormats: entry!(image_format::list =>
        (context, flags, kind, room & formats & count)),
    clGetImageInfo: entry!(image::get_info => (image, name, room & value & size)),
    clEnqueueReadImage: entry!(image_transfer::with_host::<CL_COMMAND_READ_IMAGE> =>
        (queue, image, blocking, origin, region, row, slice, host, waits & list & event)),
    clEnqueueWriteImage: entry!(image_transfer::with_host::<CL_COMMAND_WRITE_IMAGE> =>
        (queue, image, blocking, origin, region, row, slice, host, waits & list & event)),
    clEnqueueCopyImage: entry!(image_transfer::copy =>
        (queue, source, target, from, to, region, waits & list & event)),
    clEnqueueCopyImageToBuffer: entry!(image_transfer::copy_to_buffer =>
        (queue, image, buffer, origin, region, offset, waits & list & event)),
    clEnqueueCopyBufferToImage: entry!(image_transfer::copy_from_buffer =>
        (queue, buffer, image, offset, origin, region, waits & list & event)),
    clEnqueueFillImage: entry!(image_transfer::fill =>
        (queue, image, color, origin, region, waits & list & event)),
    clEnqueueMapImage: entry!(image_transfer::map =>
        (queue, image, blocking, flags, origin, region, row, slice, waits & list & event) -> error),

    clCreateSampler: entry!(sampler::create => (context, normalized, addressing, filter) -> error),
    clCreateSamplerWithProperties: entry!(sampler::create_with_properties =>
        (context, properties) -> error),
    clRetainSampler: entry!(retain::<Sampler> => (sampler)),
    clReleaseSampler: entry!(release::<Sampler> => (sampler)),
    clGetSamplerInfo: entry!(sampler::get_info => (sampler, name, room & value & size)),

    clSVMAlloc: c_function!((context, flags, size, alignment) {
        entry!(@call svm::allocate, context, flags, size, alignment)
            .map_or(ptr::null_mut(), HostAddress::pointer)
    }),
    // It has no way to report an error.
    clSVMFree: c_function!((context, address) { _ = entry!(@call svm::free, context, address) }),
    clEnqueueSVMFree: entry!(svm::enqueue_free =>
        (queue, count & addresses, callback & data, waits & list & event)),
    clEnqueueSVMMemcpy: entry!(svm::copy =>
        (queue, blocking, target, source, size, waits & list & event)),
    clEnqueueSVMMemFill: entry!(svm::fill =>
        (queue, address, pattern & pattern_size, size, waits & list & event)),
    clEnqueueSVMMap: entry!(svm::map =>
        (queue, blocking, flags, address, size, waits & list & event)),
    clEnqueueSVMUnmap: entry!(svm::unmap => (queue, address, waits & list & event)),
    clEnqueueSVMMigrateMem: entry!(svm::migrate =>
        (queue, count & addresses & sizes, flags, waits & list & event)),
    clSetKernelArgSVMPointer: entry!(svm::set_argument => (kernel, index, address)),
    clSetKernelExecInfo: entry!(svm::set_exec_info => (kernel, name, size & value)),

    clCreateProgramWithSource: entry!(program::create_with_source =>
        (context, count & strings & lengths) -> error),
    clCreateProgramWithIL: entry!(program::create_with_il => (context, il & length) -> error),
    clCreateProgramWithBinary: entry!(program::create_with_binary =>
        (context, count & devices & lengths & images & verdicts) -> error),
    clCreateProgramWithBuiltInKernels: entry!(program::create_with_built_in_kernels =>
        (context, count & devices, names) -> error),
    clRetainProgram: entry!(retain::<Program> => (program)),
    clReleaseProgram: entry!(release::<Program> => (program)),
    clGetProgramInfo: entry!(program::get_info => (program, name, room & value & size)),
    clGetProgramBuildInfo: entry!(program::get_build_info =>
        (program, device, name, room & value & size)),
    clSetProgramSpecializationConstant: entry!(program::specialize => (program, id, size & value)),
    clSetProgramReleaseCallback: entry!(program::set_release_callback =>
        (program, callback & data)),
    clBuildProgram: entry!(build::build => (program, count & devices, options, callback & data)),
    clCompileProgram: entry!(build::compile =>
        (program, count & devices, options, headers & sources & names, callback & data)),
    clLinkProgram: entry!(build::link =>
        (context, count & devices, options, inputs & programs, callback & data) -> error),

    clCreateKernel: entry!(kernel::create => (program, name) -> error),
    clCreateKernelsInProgram: entry!(kernel::create_all => (program, room & kernels & count)),
    clCloneKernel: entry!(kernel::duplicate => (kernel) -> error),
    clRetainKernel: entry!(retain::<Kernel> => (kernel)),
    clReleaseKernel: entry!(release::<Kernel> => (kernel)),
    clSetKernelArg: entry!(kernel::set_argument => (kernel, index, size & value)),
    clGetKernelInfo: entry!(kernel::get_info => (kernel, name, room & value & size)),
    clGetKernelArgInfo: entry!(kernel::get_argument_info =>
        (kernel, index, name, room & value & size)),
    clGetKernelWorkGroupInfo: entry!(kernel::get_group_info =>
        (kernel, device, name, room & value & size)),
    clGetKernelSubGroupInfo: entry!(kernel::get_sub_group_info =>
        (kernel, device, name, input_size & input, room & value & size)),
    clGetKernelSubGroupInfoKHR: entry!(kernel::get_sub_group_info =>
        (kernel, device, name, input_size & input, room & value & size)),
    clGetKernelSuggestedLocalWorkSize: entry!(launch::suggest_local_size =>
        (queue, kernel, dims & offset & global & local)),
    clEnqueueNDRangeKernel: entry!(launch::nd_range =>
        (queue, kernel, dims & offset & global & local, waits & list & event)),
    clEnqueueTask: entry!(launch::task => (queue, kernel, waits & list & event)),

    clCreateUserEvent: entry!(event::create_user => (context) -> error),
    clSetUserEventStatus: entry!(event::set_user_status => (event, status)),
    clRetainEvent: entry!(retain::<Event> => (event)),
    clReleaseEvent: entry!(release::<Event> => (event)),
    clWaitForEvents: entry!(event::wait => (count & events)),
    clSetEventCallback: entry!(event::set_callback => (event, status, callback & data)),
    clGetEventInfo: entry!(event::get_info => (event, name, room & value & size)),
    clGetEventProfilingInfo: entry!(event::get_time => (event, name, room & value & size)),
    clEnqueueMarkerWithWaitList: entry!(command::marker => (queue, waits & list & event)),
    clEnqueueBarrierWithWaitList: entry!(command::barrier => (queue, waits & list & event)),
    clEnqueueMarker: entry!(command::marker_after_all => (queue, event)),
    clEnqueueBarrier: entry!(command::barrier_after_all => (queue)),
    clEnqueueWaitForEvents: entry!(command::wait_for_events => (queue, count & events)),

    clGetPipeInfo: entry!(absent::pipe_info => (memory, name, room & value & size)),
    clSetCommandQueueProperty: absent(),
    clEnqueueNativeKernel: absent(),
    clCreatePipe: absent(),
    clSetDefaultDeviceCommandQueue: absent(),
    clCreateFromGLBuffer: absent(),
    clCreateFromGLTexture2D: absent(),
    clCreateFromGLTexture3D: absent(),
    clCreateFromGLRenderbuffer: absent(),
    clGetGLObjectInfo: absent(),
    clGetGLTextureInfo: absent(),
    clEnqueueAcquireGLObjects: absent(),
    clEnqueueReleaseGLObjects: absent(),
    clGetGLContextInfoKHR: absent(),
    clGetDeviceIDsFromD3D10KHR: absent(),
    clCreateFromD3D10BufferKHR: absent(),
    clCreateFromD3D10Texture2DKHR: absent(),
    clCreateFromD3D10Texture3DKHR: absent(),
    clEnqueueAcquireD3D10ObjectsKHR: absent(),
    clEnqueueReleaseD3D10ObjectsKHR: absent(),
    clCreateEventFromGLsyncKHR: absent(),
    clCreateFromGLTexture: absent(),
    clGetDeviceIDsFromD3D11KHR: absent(),
    clCreateFromD3D11BufferKHR: absent(),
    clCreateFromD3D11Texture2DKHR: absent(),
    clCreateFromD3D11Texture3DKHR: absent(),
    clCreateFromDX9MediaSurfaceKHR: absent(),
    clEnqueueAcquireD3D11ObjectsKHR: absent(),
    clEnqueueReleaseD3D11ObjectsKHR: absent(),
    clGetDeviceIDsFromDX9MediaAdapterKHR: absent(),
    clEnqueueAcquireDX9MediaSurfacesKHR: absent(),
    clEnqueueReleaseDX9MediaSurfacesKHR: absent(),
    clCreateFromEGLImageKHR: absent(),
    clEnqueueAcquireEGLObjectsKHR: absent(),
    clEnqueueReleaseEGLObjectsKHR: absent(),
    clCreateEventFromEGLSyncKHR: absent(),
};
