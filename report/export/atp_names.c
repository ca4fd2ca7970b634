#include "report/export/atp_names.h"

#include "common/span.h"
#include "support/memory.h"

/* Without their `cl`, in the order of their numbers. */
static const char functions[] =
    "GetPlatformIDs GetPlatformInfo GetDeviceIDs GetDeviceInfo CreateContext "
    "CreateContextFromType RetainContext ReleaseContext GetContextInfo CreateCommandQueue "
    "RetainCommandQueue ReleaseCommandQueue GetCommandQueueInfo CreateBuffer CreateSubBuffer "
    "CreateImage2D CreateImage3D RetainMemObject ReleaseMemObject GetSupportedImageFormats "
    "GetMemObjectInfo GetImageInfo SetMemObjectDestructorCallback CreateSampler RetainSampler "
    "ReleaseSampler GetSamplerInfo CreateProgramWithSource CreateProgramWithBinary RetainProgram "
    "ReleaseProgram BuildProgram UnloadCompiler GetProgramInfo GetProgramBuildInfo CreateKernel "
    "CreateKernelsInProgram RetainKernel ReleaseKernel SetKernelArg GetKernelInfo "
    "GetKernelWorkGroupInfo WaitForEvents GetEventInfo CreateUserEvent RetainEvent ReleaseEvent "
    "SetUserEventStatus SetEventCallback GetEventProfilingInfo Flush Finish EnqueueReadBuffer "
    "EnqueueReadBufferRect EnqueueWriteBuffer EnqueueWriteBufferRect EnqueueCopyBuffer "
    "EnqueueCopyBufferRect EnqueueReadImage EnqueueWriteImage EnqueueCopyImage "
    "EnqueueCopyImageToBuffer EnqueueCopyBufferToImage EnqueueMapBuffer EnqueueMapImage "
    "EnqueueUnmapMemObject EnqueueNDRangeKernel EnqueueTask EnqueueNativeKernel "
    "EnqueueAcquireD3D10ObjectsKHR EnqueueReleaseD3D10ObjectsKHR EnqueueAcquireGLObjects "
    "EnqueueReleaseGLObjects EnqueueMarker EnqueueWaitForEvents EnqueueBarrier CreateFromGLBuffer "
    "CreateFromGLTexture2D CreateFromGLTexture3D CreateFromGLRenderbuffer GetGLObjectInfo "
    "GetGLTextureInfo CreateEventFromGLsyncKHR GetGLContextInfoKHR CreateSubDevicesEXT "
    "RetainDeviceEXT ReleaseDeviceEXT GetDeviceIDsFromD3D10KHR CreateFromD3D10BufferKHR "
    "CreateFromD3D10Texture2DKHR CreateFromD3D10Texture3DKHR SetCommandQueueProperty "
    "CreateSubDevices RetainDevice ReleaseDevice CreateImage CreateProgramWithBuiltInKernels "
    "CompileProgram LinkProgram UnloadPlatformCompiler GetKernelArgInfo EnqueueFillBuffer "
    "EnqueueFillImage EnqueueMigrateMemObjects EnqueueMarkerWithWaitList "
    "EnqueueBarrierWithWaitList GetExtensionFunctionAddressForPlatform CreateFromGLTexture "
    "GetExtensionFunctionAddress CreateCommandQueueWithProperties CreatePipe GetPipeInfo SVMAlloc "
    "SVMFree EnqueueSVMFree EnqueueSVMMemcpy EnqueueSVMMemFill EnqueueSVMMap EnqueueSVMUnmap "
    "CreateSamplerWithProperties SetKernelArgSVMPointer SetKernelExecInfo SVMAllocAMD SVMFreeAMD "
    "EnqueueSVMFreeAMD EnqueueSVMMemcpyAMD EnqueueSVMMemFillAMD EnqueueSVMMapAMD "
    "EnqueueSVMUnmapAMD SetKernelArgSVMPointerAMD SetKernelExecInfoAMD CreateSsgFileObjectAMD "
    "GetSsgFileObjectInfoAMD RetainSsgFileObjectAMD ReleaseSsgFileObjectAMD EnqueueReadSsgFileAMD "
    "EnqueueWriteSsgFileAMD CloneKernel CreateProgramWithIL EnqueueSVMMigrateMem "
    "GetDeviceAndHostTimer GetHostTimer GetKernelSubGroupInfo SetDefaultDeviceCommandQueue "
    "SetProgramReleaseCallback SetProgramSpecializationConstant ";

static const struct atp_command commands[] = {
    {"NDRangeKernel", "NDRANGE_KERNEL", 0x11F0, false},
    {"Task", "TASK", 0x11F1, false},
    {"NativeKernel", "NATIVE_KERNEL", 0x11F2, false},
    {"ReadBuffer", "READ_BUFFER", 0x11F3, true},
    {"WriteBuffer", "WRITE_BUFFER", 0x11F4, true},
    {"CopyBuffer", "COPY_BUFFER", 0x11F5, true},
    {"ReadImage", "READ_IMAGE", 0x11F6, true},
    {"WriteImage", "WRITE_IMAGE", 0x11F7, true},
    {"CopyImage", "COPY_IMAGE", 0x11F8, true},
    {"CopyImageToBuffer", "COPY_IMAGE_TO_BUFFER", 0x11F9, true},
    {"CopyBufferToImage", "COPY_BUFFER_TO_IMAGE", 0x11FA, true},
    {"MapBuffer", "MAP_BUFFER", 0x11FB, true},
    {"MapImage", "MAP_IMAGE", 0x11FC, true},
    {"UnmapMemObject", "UNMAP_MEM_OBJECT", 0x11FD, false},
    {"ReadBufferRect", "READ_BUFFER_RECT", 0x1201, true},
    {"WriteBufferRect", "WRITE_BUFFER_RECT", 0x1202, true},
    {"CopyBufferRect", "COPY_BUFFER_RECT", 0x1203, true},
    {"MigrateMemObjects", "MIGRATE_MEM_OBJECTS", 0x1206, false},
    {"FillBuffer", "FILL_BUFFER", 0x1207, true},
    {"FillImage", "FILL_IMAGE", 0x1208, true},
    {"SVMMemcpy", "SVM_MEMCPY", 0x120A, true},
    {"SVMMemFill", "SVM_MEMFILL", 0x120B, false},
    {"SVMMap", "SVM_MAP", 0x120C, false},
    {"SVMUnmap", "SVM_UNMAP", 0x120D, true},
    {"SVMMigrateMem", "SVM_MIGRATE_MEM", 0x120E, false},
};

int atp_function_number(const char *function)
{
    struct span list = span_of(functions), name;
    int number = 0;
    while (span_next(&list, " ", &name) &&
           (strncmp(function, "cl", 2) != 0 || !span_is(name, function + 2)))
        number++;
    return number;
}

const struct atp_command *atp_command_of(const char *function)
{
    size_t prefix = strlen("clEnqueue");
    for (size_t i = 0; i < LENGTH(commands) && strlen(function) > prefix; i++)
        if (strcmp(function + prefix, commands[i].function) == 0)
            return &commands[i];
    return NULL;
}
