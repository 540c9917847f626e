#pragma once

// OpenCL's handle types, declared as its own headers do. Including those here would choose an
// OpenCL version for the user's program.

using cl_device_id = struct _cl_device_id*;
using cl_context = struct _cl_context*;
using cl_command_queue = struct _cl_command_queue*;
using cl_mem = struct _cl_mem*;
using cl_event = struct _cl_event*;
