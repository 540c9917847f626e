// PageRank on an edge list: one iteration is a graph, which is replayed.
// Give it a .npy file of i32 pairs, or nothing for a made-up graph.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <iostream>

#include "fetchop/operators.hpp"
#include "fetchop/tools/npy.hpp"
#include "lesson.hpp"

using namespace fetchop;

namespace {

constexpr f64 damping = 0.85;
constexpr int iterations = 30;

Operator make_iteration() {
  // The rank of a node without edges is spread over all.
  const Operator update{parse_kernel(R"(
    kernel update(in received: f32[n], in stranded: f32[1], damping: f32, inout rank: f32[n]) {
      parallel v < n { rank[v] = damping * received[v] + (1 - damping + damping * stranded[0]) / f32(n); }
    })")};
  const auto share = [](const auto& rank, const auto& degree) {
    return rank / cast<f32>(max(degree, 1));
  };
  const auto if_stranded = [](const auto& rank, const auto& degree) {
    return select(degree == 0, rank, 0);
  };

  Graph g{"page_rank"};
  const Wire sources = g.in<i32>("sources", {"edges"});
  const Wire targets = g.in<i32>("targets", {"edges"});
  const Wire degrees = g.in<u32>("degrees", {"nodes"});
  const Wire rank = g.inout<f32>("rank", {"nodes"});
  const Wire shares = g.apply(operators::map<f32, u32>(share), {rank, degrees});
  const Wire stranded = g.apply(operators::reduce<f32>(),
                                {g.apply(operators::map<f32, u32>(if_stranded), {rank, degrees})});
  const Wire sent = g.apply(operators::gather<f32>(), {shares, sources});
  const Wire received =
      g.apply(operators::scatter_reduce<f32>(), {targets, sent, named("bins", rank.extent(0))});
  g.add(update, {received, stranded, damping, rank});
  return g.finish();
}

std::vector<i32> edge_list(const char* path) {
  if (path != nullptr) {
    const tools::HostArray file = tools::read_npy(path);
    if (file.type != Scalar::i32 || file.shape.size() != 2 || file.shape[1] != 2 ||
        file.bytes.empty())
      throw Error{"the file must hold an i32[edges, 2] array"};
    std::vector<i32> ends(file.bytes.size() / sizeof(i32));
    std::memcpy(ends.data(), file.bytes.data(), file.bytes.size());
    return ends;
  }
  std::vector<i32> ends;
  for (i32 edge = 0; edge < 5000; ++edge) ends.insert(ends.end(), {edge % 900, edge * edge % 1009});
  return ends;
}

std::vector<f64> on_the_host(const std::vector<i32>& ends, const std::vector<u32>& degrees) {
  const auto nodes = static_cast<f64>(degrees.size());
  std::vector<f64> rank(degrees.size(), 1 / nodes);
  for (int done = 0; done < iterations; ++done) {
    f64 stranded = 0;
    for (std::size_t v = 0; v < rank.size(); ++v) stranded += degrees[v] == 0 ? rank[v] : 0;
    std::vector<f64> next(rank.size(), (1 - damping + damping * stranded) / nodes);
    for (std::size_t at = 0; at < ends.size(); at += 2) {
      const auto source = static_cast<std::size_t>(ends[at]);
      next[static_cast<std::size_t>(ends[at + 1])] += damping * rank[source] / degrees[source];
    }
    rank = next;
  }
  return rank;
}

}  // namespace

int main(int argc, char** argv) {
  return run_lesson([&](Queue& queue) {
    const std::vector<i32> ends = edge_list(argc > 1 ? argv[1] : nullptr);
    const i32 nodes = std::ranges::max(ends) + 1;
    const auto edges = queue.upload(ends, {std::ssize(ends) / 2, 2});
    const auto sources = edges.select(1, 0);
    const Array<u32> degrees{operators::bincount()(queue, {sources, named("bins", nodes)})[0]};
    const auto rank =
        queue.upload(std::vector(static_cast<std::size_t>(nodes), 1 / static_cast<f32>(nodes)));

    const Operator iteration = make_iteration();
    for (int done = 0; done < iterations; ++done)
      iteration.launch(queue, {sources, edges.select(1, 1), degrees, rank});

    const std::vector<f32> ranks = queue.download(rank);
    std::cout << "the highest rank is that of node "
              << std::ranges::max_element(ranks) - ranks.begin() << '\n';
    return std::ranges::equal(
        ranks, on_the_host(ends, queue.download(degrees)),
        [](f32 found, f64 wanted) { return std::abs(found - wanted) < 1e-4 * wanted; });
  });
}
