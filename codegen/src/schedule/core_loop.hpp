#pragma once

#include "body.hpp"

namespace fetchop {

/// The loop of one CPU core over a run of items, whose last index goes from `begin` to `end`.
class CoreLoop {
 public:
  CoreLoop(Frame& frame, const Grid& grid, Body& body, const Tactics& tactics)
      : frame_{frame}, kernel_{frame.kernel()}, grid_{grid}, body_{body}, tactics_{tactics} {}
  CoreLoop(const CoreLoop&) = delete;
  CoreLoop& operator=(const CoreLoop&) = delete;
  virtual ~CoreLoop() = default;

  /// Emits the core's whole chunk of the domain.
  void sweep(std::span<const IrValue> bounds);

 protected:
  virtual void run(IrValue begin, IrValue end) = 0;

  void item(IrValue last_index, const Step& step, const Body::Part& part);
  void each_item(IrValue begin, IrValue end, Step::Mode mode, const Body::Part& part);
  /// Prefetches the streams of the items that lie `distance` after a block of `items`.
  void prefetch(IrValue block, i64 items, i64 distance = 512);

  Frame& frame_;
  const KernelData& kernel_;
  const Grid& grid_;
  Body& body_;
  const Tactics& tactics_;

 private:
  std::vector<IrValue> outer_indices_;
};

/// Runs the whole body, in blocks where that helps.
void emit_block_loop(Frame& frame, const Grid& grid, std::span<const IrValue> bounds, Body& body,
                     const Tactics& tactics);
/// The same where tickets are counted for each tile.
void emit_tile_loop(Frame& frame, const Grid& grid, std::span<const IrValue> bounds, Body& body,
                    const Tactics& tactics);

}  // namespace fetchop
