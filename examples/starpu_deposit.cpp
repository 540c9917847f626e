// A particle deposit under StarPU-MPI. The chunks of particles are dealt out to the ranks, and the
// grid is a reduction of exact sums, so every number of ranks gives the same bits.
//
//   STARPU_OPENCL_ONLY_ON_CPUS=1 mpirun -n 2 build/bin/starpu_deposit

#include <cmath>
#include <iostream>
#include <random>

#include "fetchop/operators.hpp"
#include "fetchop/starpu_mpi.hpp"

using namespace fetchop;

namespace {

constexpr i64 side = 8;
constexpr u32 chunks = 8;
constexpr u32 chunk_size = 2000;

starpu_mpi_tag_t next_tag = 0;

/// Registers a vector that lies on `owner`.
template <class T>
starpu_data_handle_t share(T* elements, u32 count, int owner, int rank) {
  starpu_data_handle_t handle = nullptr;
  starpu_vector_data_register(&handle, owner == rank ? STARPU_MAIN_RAM : -1,
                              owner == rank ? reinterpret_cast<std::uintptr_t>(elements) : 0, count,
                              sizeof(T));
  starpu_mpi_data_register(handle, next_tag++, owner);
  return handle;
}

bool deposit_on_all_ranks(int rank, int ranks) {
  std::vector<vec3<f32>> positions(chunks * chunk_size);
  std::vector<f32> charges;
  std::mt19937 random{1};
  const auto fraction = [&] { return static_cast<f32>(random() >> 8) / (1 << 24); };
  for (vec3<f32>& position : positions) {
    position = {side * fraction(), side * fraction(), side * fraction()};
    charges.push_back(std::exp2(30 * fraction()) * (charges.size() % 2 == 0 ? 1.0F : -1.0F));
  }

  const Operator deposit = operators::deposit<f32>(operators::Boundary::periodic);
  Codelet codelet{deposit, {.reproducible = true}};
  std::vector<Exact<f32>> sums(side * side * side);
  std::vector handles{share(sums.data(), side * side * side, 0, rank)};
  const StarpuData grid{handles.front(), {side, side, side}};
  for (u32 chunk = 0; chunk < chunks; ++chunk) {
    const int owner = static_cast<int>(chunk) % ranks;
    const StarpuData where{share(&positions[chunk * chunk_size], chunk_size, owner, rank)};
    const StarpuData what{share(&charges[chunk * chunk_size], chunk_size, owner, rank)};
    submit_on_rank(codelet, MPI_COMM_WORLD, owner, {where, what, grid});
    handles.insert(handles.end(), {where.handle, what.handle});
  }
  end_reduction(MPI_COMM_WORLD, grid.handle);
  for (starpu_data_handle_t handle : handles) starpu_data_unregister(handle);
  codelet.wait();
  if (rank != 0) return true;

  // One reproducible launch of all the particles must give those very bits.
  Queue queue;
  const auto shared = queue.allocate<f32>({side, side, side});
  queue.round(queue.upload(sums, shared.shape()), shared);
  const auto alone = queue.allocate_like(shared);
  deposit.launch(queue, {queue.upload(positions), queue.upload(charges), alone},
                 {.reproducible = true});
  const bool is_right = queue.download(shared) == queue.download(alone);
  std::cout << (is_right ? "right" : "WRONG") << " on " << ranks << " ranks\n";
  return is_right;
}

}  // namespace

int main(int argc, char** argv) try {
  if (starpu_mpi_init_conf(&argc, &argv, 1, MPI_COMM_WORLD, nullptr) != 0)
    throw Error{"StarPU did not start"};
  int rank = 0;
  int ranks = 0;
  starpu_mpi_comm_rank(MPI_COMM_WORLD, &rank);
  starpu_mpi_comm_size(MPI_COMM_WORLD, &ranks);
  const bool is_right = deposit_on_all_ranks(rank, ranks);
  starpu_mpi_shutdown();
  return is_right ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  MPI_Abort(MPI_COMM_WORLD, 1);
}
