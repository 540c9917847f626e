#pragma once

#include "view.hpp"

namespace fetchop::detail {

/// The arrays of one launch or transfer, with their index lists.
class ArrayUses {
 public:
  /// The view must outlive this.
  void add(const View& view, Usage usage);

  /// Keeps other threads from ordering their uses of these arrays while it lives.
  class Claim {
   public:
    Claim(const ArrayUses& uses, u64 sequence);
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim();

    /// The launches that this use must start after, or whose results it reads.
    [[nodiscard]] History::Dependences dependences() const;

    /// Tells the arrays of their new use. `launch` is null for a write by the host.
    void record(const std::shared_ptr<Outcome>& launch) const;

   private:
    const ArrayUses& uses_;
    u64 sequence_;
  };

 private:
  struct Use {
    History* history;
    const View* view;
    Usage usage;
  };

  void each_mutex(void (*action)(std::mutex&)) const;

  /// Sorted by history, which is the order in which they are locked.
  std::vector<Use> uses_;
};

}  // namespace fetchop::detail
