// Runs on two ranks. Rank 0 owns the results, and rank 1 registers memory of its own for them too.

#include "fetchop/operators.hpp"
#include "fetchop/starpu_mpi.hpp"
#include "support/expect.hpp"

namespace fetchop::test {
namespace {

Operator reducing(std::string_view cell, std::string_view body = "cell[0] += x[i];") {
  return Operator{parse_kernel(over_n("in x: i32[n], " + std::string{cell}, body))};
}

StarpuData share(std::vector<i32>& elements) {
  static starpu_mpi_tag_t next_tag = 0;
  StarpuData data{};
  starpu_vector_data_register(&data.handle, STARPU_MAIN_RAM,
                              reinterpret_cast<std::uintptr_t>(elements.data()),
                              static_cast<u32>(elements.size()), sizeof(i32));
  starpu_mpi_data_register(data.handle, next_tag++, 0);
  return data;
}

class Ranks : public testing::Test {
 protected:
  /// A task on each rank reduces {3, 4} into the cell.
  void submit_on_both(Codelet& codelet) {
    for (const int rank : {1, 0}) submit_on_rank(codelet, MPI_COMM_WORLD, rank, {values, cell});
  }

  void expect_cell(Codelet& codelet, i32 expected) {
    for (const StarpuData& data : {values, cell, copy}) starpu_data_unregister(data.handle);
    codelet.wait();
    if (starpu_mpi_world_rank() == 0) {
      EXPECT_EQ(host_cell.front(), expected);
    }
  }

  std::vector<i32> host_values{3, 4};
  std::vector<i32> host_cell{100};
  std::vector<i32> host_copy{0};
  const StarpuData values = share(host_values);
  const StarpuData cell = share(host_cell);
  const StarpuData copy = share(host_copy);
};

TEST_F(Ranks, OnlyTheOwnersContentsCount) {
  Codelet add{reducing("inout cell: i32[1]")};
  submit_on_both(add);
  starpu_mpi_redux_data(MPI_COMM_WORLD, cell.handle);
  expect_cell(add, 114);
}

TEST_F(Ranks, ARankWithoutTasksAddsNothing) {
  Codelet add{reducing("inout cell: i32[1]")};
  submit_on_rank(add, MPI_COMM_WORLD, 0, {values, cell});
  starpu_mpi_redux_data(MPI_COMM_WORLD, cell.handle);
  expect_cell(add, 107);
}

TEST_F(Ranks, AnInitialValueCountsOnce) {
  Codelet add{reducing("out cell: i32[1] = 5")};
  submit_on_both(add);
  starpu_mpi_redux_data(MPI_COMM_WORLD, cell.handle);
  submit_on_both(add);
  starpu_mpi_redux_data(MPI_COMM_WORLD, cell.handle);
  expect_cell(add, 33);
}

TEST_F(Ranks, ACopyThatAnotherRankReadIsNotMerged) {
  Codelet add{reducing("inout cell: i32[1]")};
  Codelet read{operators::map<i32>([](const auto& x) { return x; })};
  submit_on_both(add);
  starpu_mpi_redux_data(MPI_COMM_WORLD, cell.handle);
  submit_on_rank(read, MPI_COMM_WORLD, 1, {cell, copy});
  submit_on_both(add);
  starpu_mpi_redux_data(MPI_COMM_WORLD, cell.handle);
  expect_cell(add, 128);
}

TEST_F(Ranks, ACopyThatAnotherRankWroteIsNotMerged) {
  Codelet add{reducing("inout cell: i32[1]")};
  Codelet write{fill_operator(type_of<i32>, 1, Constant::of(50))};
  submit_on_rank(write, MPI_COMM_WORLD, 1, {cell});
  submit_on_both(add);
  starpu_mpi_redux_data(MPI_COMM_WORLD, cell.handle);
  expect_cell(add, 64);
}

TEST_F(Ranks, AnotherKindOfReductionNeedsTheFirstToBeEnded) {
  Codelet add{reducing("inout cell: i32[1]")};
  Codelet multiply{reducing("inout cell: i32[1]", "cell[0] *= x[i];")};
  submit_on_both(add);
  EXPECT_THAT(message_of<ArgumentError>([&] { submit_on_both(multiply); }),
              HasSubstr("is being reduced by atomic_add across ranks; call end_reduction"));
  end_reduction(MPI_COMM_WORLD, cell.handle);
  submit_on_both(multiply);
  end_reduction(MPI_COMM_WORLD, cell.handle);
  expect_cell(multiply, 114 * 144);
}

}  // namespace
}  // namespace fetchop::test

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  if (starpu_mpi_init_conf(&argc, &argv, 1, MPI_COMM_WORLD, nullptr) != 0) return 1;
  const int status = RUN_ALL_TESTS();
  starpu_mpi_shutdown();
  return status;
}
