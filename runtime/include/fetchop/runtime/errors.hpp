#pragma once

#include <string>

#include "fetchop/codegen/plan.hpp"

namespace fetchop {

/// There is no usable device, or an OpenCL call failed.
class DeviceError : public Error {
 public:
  explicit DeviceError(const std::string& cause, int status = 0) : Error{cause}, status_{status} {}

  /// OpenCL's error code, or 0.
  [[nodiscard]] int status() const noexcept { return status_; }

 private:
  int status_;
};

/// The driver refused generated code. The message ends with the driver's log.
class BuildError : public DeviceError {
 public:
  using DeviceError::DeviceError;
};

/// A check failed while a kernel ran. The arrays that its launch writes are unspecified.
class Fault : public Error {
 public:
  /// One index of the item that failed the check.
  struct Coordinate {
    /// Empty where the axis has no name.
    std::string axis;
    i64 index;
  };

  Fault(const std::string& kernel_name, const FaultSite& site, i64 bad_index, i64 bad_extent,
        std::vector<Coordinate> bad_item);

  FaultKind kind;
  std::string kernel;
  /// Empty where the fault concerns no array.
  std::string array;
  std::size_t dimension;
  i64 index;
  i64 extent;
  /// Empty where the check belongs to no item.
  std::vector<Coordinate> item;
};

}  // namespace fetchop
