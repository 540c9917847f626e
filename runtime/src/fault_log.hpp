#pragma once

#include <map>

#include "context.hpp"

namespace fetchop::detail {

/// Where the kernels of one queue report a fault, and what each site number means. It has a lock
/// of its own, since drivers' callbacks use it.
class FaultLog {
 public:
  explicit FaultLog(std::shared_ptr<const Context> context);

  [[nodiscard]] const cl::Buffer& buffer() const { return buffer_; }

  /// Gives numbers to a plan's sites, and returns the first. They are kept while `owner` lives,
  /// and after that until `forget`.
  u32 add_sites(const Plan& plan, std::weak_ptr<const void> owner);
  /// The first numbers of the plans whose owners are gone.
  [[nodiscard]] std::vector<u32> unused() const;
  /// Call once every launch from before `unused` has ended without a fault.
  void forget(const std::vector<u32>& firsts);

  [[nodiscard]] std::optional<Fault> known() const;
  /// Looks at the device's record, unless a fault is known.
  std::optional<Fault> read();
  /// The same for a record that has been read already.
  std::optional<Fault> accept(const FaultRecord& record);
  /// No launch may be running.
  void clear();

 private:
  struct Sites {
    std::string kernel;
    std::vector<FaultSite> sites;
    std::weak_ptr<const void> owner;
  };
  /// Aligned as drivers want it for sharing.
  struct alignas(4096) SharedRecord {
    FaultRecord record;
  };

  void write(const FaultRecord& record);
  FaultRecord fetch();

  std::shared_ptr<const Context> context_;
  /// Set where the device writes straight to host memory, so that looking costs no command.
  SharedRecord* shared_ = nullptr;
  cl::Buffer buffer_;
  mutable std::mutex mutex_;
  std::map<u32, Sites> sites_;
  u32 next_site_ = 1;
  std::optional<Fault> fault_;
};

}  // namespace fetchop::detail
