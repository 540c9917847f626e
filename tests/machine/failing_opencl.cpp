#include "failing_opencl.hpp"

#include <dlfcn.h>

#include <atomic>
#include <cstring>
#include <tuple>

// A driver calls these functions too, and must get the real ones.
#pragma GCC visibility push(hidden)
#include <CL/cl.h>
#pragma GCC visibility pop

namespace fetchop::test::opencl {
namespace {

std::atomic<int> calls_left = -1;
std::atomic<const char*> failed = "";
std::atomic<long> references = 0;
std::atomic<const char*> pretended_version = nullptr;

template <class Function>
Function* real(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

/// The last argument of a function that makes an object is its status, and that of a command its
/// event.
template <class Function, class... Arguments>
auto call(const char* name, Arguments... arguments) {
  using Result = std::invoke_result_t<Function, Arguments...>;
  [[maybe_unused]] const auto last = std::get<sizeof...(Arguments) - 1>(std::tuple{arguments...});
  if (calls_left-- == 0) {
    failed = name;
    if constexpr (std::is_pointer_v<Result>) {
      if (last != nullptr) *last = CL_OUT_OF_HOST_MEMORY;
      return Result{};
    } else {
      return Result{CL_OUT_OF_HOST_MEMORY};
    }
  }
  const Result result = real<Function>(name)(arguments...);
  if constexpr (std::is_pointer_v<Result>) {
    references += result != nullptr && !std::is_same_v<Result, void*> ? 1 : 0;
  } else if constexpr (std::is_same_v<decltype(last), cl_event* const>) {
    references += result == CL_SUCCESS && last != nullptr ? 1 : 0;
  }
  return result;
}

}  // namespace

void fail_after(int calls) {
  failed = "";
  calls_left = calls;
}

std::string failed_function() { return failed.load(); }

long live_references() { return references; }

void pretend_version(const char* version) { pretended_version = version; }

// The names of these parameters are not those of OpenCL's header.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#define FAILING(Result, name, parameters, ...) \
  extern "C" Result name parameters { return call<decltype(::name)>(#name, __VA_ARGS__); }
#define COMMAND(name, parameters, ...) \
  FAILING(cl_int, name, parameters, __VA_ARGS__, count, after, event)
#define EVENTS cl_uint count, const cl_event *after, cl_event *event
#define QUERY(name, Object) \
  FAILING(cl_int, name, (Object a, cl_uint b, size_t c, void* d, size_t* e), a, b, c, d, e)
#define COUNTED(Kind, Handle)                               \
  extern "C" cl_int clRetain##Kind(Handle handle) {         \
    ++references;                                           \
    return real<cl_int(Handle)>("clRetain" #Kind)(handle);  \
  }                                                         \
  extern "C" cl_int clRelease##Kind(Handle handle) {        \
    --references;                                           \
    return real<cl_int(Handle)>("clRelease" #Kind)(handle); \
  }

extern "C" cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t room,
                                  void* value, size_t* size) {
  const char* const version = pretended_version;
  if (name != CL_DEVICE_VERSION || version == nullptr)
    return real<decltype(::clGetDeviceInfo)>("clGetDeviceInfo")(device, name, room, value, size);
  if (size != nullptr) *size = std::strlen(version) + 1;
  if (value != nullptr) std::memcpy(value, version, std::strlen(version) + 1);
  return CL_SUCCESS;
}

COUNTED(Context, cl_context)
COUNTED(CommandQueue, cl_command_queue)
COUNTED(MemObject, cl_mem)
COUNTED(Program, cl_program)
COUNTED(Kernel, cl_kernel)
COUNTED(Event, cl_event)

QUERY(clGetCommandQueueInfo, cl_command_queue)
QUERY(clGetContextInfo, cl_context)
QUERY(clGetEventInfo, cl_event)
QUERY(clGetMemObjectInfo, cl_mem)

// clang-format off
FAILING(cl_context, clCreateContext,
        (const cl_context_properties* a, cl_uint b, const cl_device_id* c,
         void (*d)(const char*, const void*, size_t, void*), void* e, cl_int* f), a, b, c, d, e, f)
FAILING(cl_command_queue, clCreateCommandQueue,
        (cl_context a, cl_device_id b, cl_command_queue_properties c, cl_int* d), a, b, c, d)
FAILING(cl_mem, clCreateBuffer,
        (cl_context a, cl_mem_flags b, size_t c, void* d, cl_int* e), a, b, c, d, e)
FAILING(cl_program, clCreateProgramWithSource,
        (cl_context a, cl_uint b, const char** c, const size_t* d, cl_int* e), a, b, c, d, e)
FAILING(cl_int, clBuildProgram,
        (cl_program a, cl_uint b, const cl_device_id* c, const char* d,
         void (*e)(cl_program, void*), void* f), a, b, c, d, e, f)
FAILING(cl_kernel, clCreateKernel, (cl_program a, const char* b, cl_int* c), a, b, c)
FAILING(cl_int, clGetKernelWorkGroupInfo,
        (cl_kernel a, cl_device_id b, cl_uint c, size_t d, void* e, size_t* f), a, b, c, d, e, f)
FAILING(cl_int, clSetKernelArg, (cl_kernel a, cl_uint b, size_t c, const void* d), a, b, c, d)
FAILING(cl_int, clSetEventCallback,
        (cl_event a, cl_int b, void (*c)(cl_event, cl_int, void*), void* d), a, b, c, d)
FAILING(cl_int, clSetMemObjectDestructorCallback,
        (cl_mem a, void (*b)(cl_mem, void*), void* c), a, b, c)
FAILING(cl_int, clFlush, (cl_command_queue a), a)
FAILING(cl_int, clFinish, (cl_command_queue a), a)
FAILING(cl_int, clWaitForEvents, (cl_uint a, const cl_event* b), a, b)
FAILING(void*, clEnqueueMapBuffer,
        (cl_command_queue a, cl_mem b, cl_bool c, cl_map_flags d, size_t e, size_t f, EVENTS,
         cl_int* g), a, b, c, d, e, f, count, after, event, g)
COMMAND(clEnqueueUnmapMemObject, (cl_command_queue a, cl_mem b, void* c, EVENTS), a, b, c)
COMMAND(clEnqueueMarkerWithWaitList, (cl_command_queue a, EVENTS), a)
COMMAND(clEnqueueBarrierWithWaitList, (cl_command_queue a, EVENTS), a)
COMMAND(clEnqueueFillBuffer,
        (cl_command_queue a, cl_mem b, const void* c, size_t d, size_t e, size_t f, EVENTS),
        a, b, c, d, e, f)
COMMAND(clEnqueueReadBuffer,
        (cl_command_queue a, cl_mem b, cl_bool c, size_t d, size_t e, void* f, EVENTS),
        a, b, c, d, e, f)
COMMAND(clEnqueueWriteBuffer,
        (cl_command_queue a, cl_mem b, cl_bool c, size_t d, size_t e, const void* f, EVENTS),
        a, b, c, d, e, f)
COMMAND(clEnqueueNDRangeKernel,
        (cl_command_queue a, cl_kernel b, cl_uint c, const size_t* d, const size_t* e,
         const size_t* f, EVENTS), a, b, c, d, e, f)
// clang-format on
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace fetchop::test::opencl
