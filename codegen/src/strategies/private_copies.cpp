// CPU devices: each core updates a copy of its own with plain arithmetic.
//
// When neighbouring items hit one cell, each update waits for the store of the one before. So
// where the schedule finds keys repeating, an update site keeps its current cell in a register.

#include <map>

#include "reduction.hpp"

namespace fetchop {
namespace {

/// Each needs two registers.
constexpr std::size_t max_watched_sites = 8;

class PrivateCopies final : public Tactic {
 public:
  PrivateCopies(Frame& frame, const Workers& workers, SymbolId array)
      : frame_{frame}, array_{array}, copies_{frame, workers, array} {}

  void open(const Grid& grid) override {
    start_ = copies_.start(grid.group).named(name("_copy"));
    count("cell", frame_.cells(array_), [&](Val cell) { own(cell).set(identity()); });
  }

  i64 watch_repeats(const Cell& changes) override {
    const KernelData& kernel = frame_.kernel();
    std::vector<Id> sites;
    for (const Id id : kernel.body()) {
      if (kernel[id].op == Op::atomic && kernel.array_of(id) == array_ &&
          kernel.loop_around(id) == Id::none)
        sites.push_back(id);
    }
    if (sites.size() > max_watched_sites) return 0;
    // A run starts on the padding behind the copy, so that the first change has a cell to go to.
    for (const Id site : sites)
      runs_[site] = {Cell::variable(name("_cell"), frame_.cells(array_)),
                     Cell::variable(name("_run"), identity())};
    if (!sites.empty()) own(frame_.cells(array_)).set(identity());
    changes_ = changes;
    return std::ssize(sites);
  }

  void update(Id site, const Node& atomic, const Step& step) override {
    touch(frame_, atomic[0]);
    const Val cell = frame_.cell_number(atomic[0]);
    const Val partial = reduction().partial(frame_.ir(), atomic);
    if (!step.repeating || !runs_.contains(site)) return reduction().accumulate(own(cell), partial);
    const Run& run = runs_.at(site);
    when(cell.differs(run.cell.get()), [&] {
      flush(run);
      run.cell.set(cell);
      run.total.set(identity());
      changes_.set(changes_.get() + 1);
    });
    reduction().accumulate(run.total, partial);
  }

  void close(const Grid& /*grid*/) override {
    for (const auto& [site, run] : runs_) flush(run);
  }

  void merge(const Grid& grid) override { copies_.merge(grid); }
  Val merge_points() override { return frame_.cells(array_); }
  [[nodiscard]] bool fills() const override { return copies_.fills(); }

 private:
  /// Updates to one cell that have not reached the copy yet.
  struct Run {
    Cell cell;
    Cell total;
  };

  [[nodiscard]] const Reduction& reduction() const { return copies_.reduction(); }
  [[nodiscard]] std::string name(const char* suffix) const {
    return frame_.kernel()[array_].name + suffix;
  }
  Val identity() { return reduction().identity(frame_.ir()); }
  [[nodiscard]] Cell own(Val cell) const { return copies_.at(start_ + cell); }
  void flush(const Run& run) const {
    const Cell target = own(run.cell.get());
    reduction().accumulate(target, run.total.get());
  }

  Frame& frame_;
  SymbolId array_;
  Copies copies_;
  Val start_;
  std::map<Id, Run> runs_;
  Cell changes_;
};

}  // namespace

Verdict assess_private_copies(const Case& subject) {
  if (const Verdict obstacle = reduction_obstacle(subject); !obstacle.is_legal()) return obstacle;
  if (!subject.analysis.runs_in_chunks())
    return Verdict::refused(subject.analysis.target.is_cpu() ? "every atomic is to stay as written"
                                                             : "it is for CPU devices");
  const auto bytes = Copies::bytes(subject);
  if (!bytes) return Verdict::refused("the copies would exceed the scratch budget");
  const auto copied_cells =
      static_cast<double>(subject.cells()) * static_cast<double>(subject.workload.workers);
  return Verdict::costs(subject.updates() + 2 * copied_cells + stage_cost, *bytes);
}

std::unique_ptr<Tactic> make_private_copies(Frame& frame, const Workers& workers, SymbolId array) {
  return std::make_unique<PrivateCopies>(frame, workers, array);
}

}  // namespace fetchop
