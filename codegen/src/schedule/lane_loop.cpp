// A persistent grid. A check keeps the compiler from moving the next item's loads above it, which
// leaves too few in flight to fill a GPU's memory bus. So each lane reads the streams of several
// items first, every read coalesced across the lanes, and then runs those items.

#include "lane_loop.hpp"

#include "streams.hpp"

namespace fetchop {
namespace {

constexpr i64 batch_items = 4;
/// More would cost registers, and so lanes.
constexpr std::size_t max_streams = 4;
constexpr std::size_t max_batched_nodes = 120;

class LaneLoop {
 public:
  LaneLoop(Frame& frame, const Grid& grid, Body& body, const Tactics& tactics,
           const Body::Part& part, Step::Mode mode)
      : frame_{frame},
        ir_{frame.ir()},
        grid_{grid},
        body_{body},
        tactics_{tactics},
        part_{part},
        step_{grid.lane, mode} {
    converges_ =
        mode != Step::Mode::counting &&
        std::ranges::any_of(tactics, [](const auto& entry) { return entry.second->converges(); });
    // A counting run and the real one must give each group the same items, so the batch depends on
    // the whole body.
    if (frame.kernel().body().size() > max_batched_nodes || frame.analysis.has_loops()) return;
    for (const Id address : find_streams(frame)) {
      batch_ = batch_items;
      if (streams_.size() < max_streams && std::ranges::binary_search(part.nodes, address))
        streams_.emplace_back(address, SymbolId::none);
    }
  }

  void run(std::span<const IrValue> bounds) {
    const i64 batch = batch_;
    const IrValue total = product(bounds);
    for (auto& [address, buffer] : streams_) {
      const SymbolId array = frame_.kernel()[address].symbol;
      buffer = frame_.declare(frame_.name(array, "_ahead"), Role::private_,
                              frame_.kernel()[array].type.scalar, batch);
    }
    catching_faults(!converges_, [&] {
      count("batch", grid_.group * (grid_.lanes * batch), total,
            grid_.groups * (grid_.lanes * batch), [&](IrValue first) {
              const auto each_place = [&](const std::function<void(IrValue, IrValue)>& visit) {
                const auto at = [&](IrValue place) {
                  visit(place,
                        (first + place * grid_.lanes + grid_.lane)
                            .named(bounds.size() == 1 ? last_axis_name(frame_.kernel()) : "point"));
                };
                if (batch == 1) return at(frame_.number(0));
                count("place", frame_.number(batch), at, Hint::unroll);
              };
              if (!streams_.empty())
                each_place([&](IrValue place, IrValue point) {
                  when(point < total, [&] { read_ahead(unravel(point, bounds), place); });
                });
              each_place([&](IrValue place, IrValue point) {
                item(point < total, [&] { return unravel(point, bounds); }, place);
              });
            });
    });
  }

 private:
  void catching_faults(bool here, const std::function<void()>& emit) {
    if (here) ir_.name(ir_.begin_block(Hint::catches_faults), "items_done");
    emit();
    if (here) ir_.end();
  }

  void read_ahead(std::span<const IrValue> indices, IrValue place) {
    body_.bind_axes(indices);
    for (const auto& [address, buffer] : streams_)
      Reference::at(buffer, place).set(Reference{ir_, frame_.rewriter().copy(address)}.get());
  }

  void item(IrValue exists, const std::function<std::vector<IrValue>()>& indices, IrValue place) {
    Body::Part part = part_;
    for (const auto& [address, buffer] : streams_)
      part.read_ahead[address] = Reference::at(buffer, place);
    if (converges_) {
      for (const auto& [array, tactic] : tactics_) tactic->before_item(step_);
    }
    catching_faults(converges_,
                    [&] { when(exists, [&] { body_.emit(grid_, indices(), step_, part); }); });
    if (!converges_) return;
    for (const auto& [array, tactic] : tactics_) tactic->after_item();
  }

  Frame& frame_;
  IrBuilder& ir_;
  const Grid& grid_;
  Body& body_;
  const Tactics& tactics_;
  const Body::Part& part_;
  Step step_;
  bool converges_ = false;
  i64 batch_ = 1;
  /// Each address with the private array that holds its values.
  std::vector<std::pair<Id, SymbolId>> streams_;
};

}  // namespace

void emit_lane_loop(Frame& frame, const Grid& grid, std::span<const IrValue> bounds, Body& body,
                    const Tactics& tactics, const Body::Part& part, Step::Mode mode) {
  LaneLoop{frame, grid, body, tactics, part, mode}.run(bounds);
}

void emit_counting_run(Frame& frame, const Grid& grid, std::span<const IrValue> bounds,
                       IrValue run_items, Body& body, const Tactics& tactics,
                       const Body::Part& part) {
  IrBuilder& ir = frame.ir();
  const IrValue begin = (grid.group * run_items).named("begin");
  const IrValue total = product(bounds);
  const IrValue end = (begin + run_items).at_most(total).named("end");
  count("batch", begin, end, end.like(grid.lanes), [&](IrValue first) {
    const IrValue point = (first + grid.lane).named("point");
    const IrValue exists = point < end;
    ir.name(ir.begin_block(Hint::catches_faults), "counted");
    when(exists,
         [&] { body.emit(grid, unravel(point, bounds), {grid.lane, Step::Mode::counting}, part); });
    ir.end();
    for (const auto& [array, tactic] : tactics) tactic->after_counted_item(grid, point, exists);
  });
}

}  // namespace fetchop
