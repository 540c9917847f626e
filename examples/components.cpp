// Connected components by passing the least label along the edges until nothing changes.
//
//   components [EDGES.npy]    an i32 array with one pair of nodes a row

#include <algorithm>
#include <cstring>
#include <fetchop/tools/npy.hpp>
#include <numeric>

#include "lesson.hpp"

using namespace fetchop;

using Edges = std::vector<vec2<i32>>;

// Kernels can be text too. Reading one array and reducing into another lets the compiler use
// copies.
constexpr std::string_view kernels = R"(
kernel spread(in edges: vec2<i32>[m], in labels: i32[n], inout next: i32[n]) {
  parallel e < m {
    let edge = edges[e];
    atomic_min(&next[edge.x], labels[edge.y]);
    atomic_min(&next[edge.y], labels[edge.x]);
  }
}

// Taking the label's own label makes long paths short.
kernel settle(in next: i32[n], inout labels: i32[n], out changed: i32[1], out sizes: i32[n]) {
  parallel v < n {
    let label = next[next[v]];
    atomic_logical_or(&changed[0], i32(label != labels[v]));
    labels[v] = label;
    sizes[label] += 1;
  }
})";

Edges read_edges(const char* path) {
  const tools::HostArray file = tools::read_npy(path);
  if (file.type != Scalar::i32 || file.shape.size() != 2 || file.shape[1] != 2)
    throw Error{"the edges must be i32[m, 2]"};
  Edges edges(static_cast<std::size_t>(file.shape[0]));
  std::memcpy(edges.data(), file.bytes.data(), file.bytes.size());
  return edges;
}

/// The same answer by union-find on the host.
i32 largest_on_host(const Edges& edges, std::vector<i32> parents) {
  const auto root = [&](i32 node) -> i32& {
    const auto parent = [&](i32 child) -> i32& { return parents[static_cast<std::size_t>(child)]; };
    while (parent(node) != node) node = parent(node) = parent(parent(node));
    return parent(node);
  };
  for (const vec2<i32>& edge : edges) root(edge[0]) = root(edge[1]);
  std::vector<i32> sizes(parents.size());
  for (i32 node = 0; node < std::ssize(parents); ++node)
    ++sizes[static_cast<std::size_t>(root(node))];
  return std::ranges::max(sizes);
}

int main(int argc, char** argv) {
  return run_lesson([&](Queue& queue) {
    Edges edges;
    for (i32 node = 0; argc < 2 && node < 5000; ++node)
      edges.push_back({node, (node * node + 1) % 6000});
    if (argc >= 2) edges = read_edges(argv[1]);
    i32 last_node = 0;
    for (const vec2<i32>& edge : edges) last_node = std::max({last_node, edge[0], edge[1]});
    std::vector<i32> own_labels(static_cast<std::size_t>(last_node) + 1);
    std::iota(own_labels.begin(), own_labels.end(), 0);

    const std::vector<Kernel> steps = parse_kernels(kernels);
    const auto on_device = queue.upload(edges);
    const auto labels = queue.upload(own_labels);
    const auto next = queue.upload(own_labels);
    const auto changed = queue.allocate<i32>(1);
    const auto sizes = queue.allocate<i32>(own_labels.size());
    do {
      queue.launch(steps[0], on_device, labels, next);
      queue.launch(steps[1], next, labels, changed, sizes);
    } while (queue.download(changed)[0] != 0);

    const i32 largest = std::ranges::max(queue.download(sizes));
    std::cout << "the largest component has " << largest << " nodes\n";
    return largest == largest_on_host(edges, own_labels);
  });
}
