// Pitfall: a corrupt, stale or racing cache.

#include "fetchop/runtime/queue.hpp"
#include "workspace.hpp"

namespace fetchop::test {
namespace {

namespace fs = std::filesystem;

class Cache : public Workspace {
 protected:
  Cache() { setenv("FETCHOP_CACHE", cache.c_str(), 1); }
  ~Cache() override { setenv("FETCHOP_CACHE", "off", 1); }

  /// Runs a kernel in a new context, checks its result, and returns the number of compiles.
  static u64 compiles(const LaunchOptions& options = {}) {
    Queue queue;
    const auto counts = queue.allocate<u32>(2);
    queue.launch(
        parse_kernel(over_n("in keys: i32[n], out counts: u32[m]", "counts[keys[i]] += 1;")),
        queue.upload({1, 1, 0}), counts, options);
    EXPECT_THAT(queue.download(counts), ElementsAre(1, 2));
    return queue.statistics().compiles;
  }

  [[nodiscard]] std::vector<fs::path> entries() const {
    return {fs::directory_iterator{cache}, fs::directory_iterator{}};
  }

  const fs::path cache = folder / "cache";
};

TEST_F(Cache, ServesANewContextButNotAChangedOption) {
  EXPECT_EQ(compiles(), 1);
  EXPECT_EQ(compiles(), 0);
  EXPECT_EQ(compiles({.unchecked = true}), 1);
  EXPECT_EQ(entries().size(), 2);
  EXPECT_EQ(fs::status(cache).permissions(), fs::perms::owner_all);
}

TEST_F(Cache, ReplacesADamagedEntry) {
  compiles();
  const fs::path entry = entries().at(0);
  const std::string intact = tools::read_file(entry);
  std::string flipped = intact;
  flipped[flipped.size() / 2] ^= 1;
  for (const std::string& damaged : {intact.substr(0, intact.size() / 2), flipped, std::string{}}) {
    write(fs::relative(entry, folder), damaged);
    EXPECT_EQ(compiles(), 1);
    EXPECT_EQ(compiles(), 0);
  }
}

TEST_F(Cache, IsDoneWithoutWhereItCannotBeUsedSafely) {
  // Not even root can make a folder inside a file.
  write("file", "");
  for (const fs::path& setting : {folder / "file" / "cache", fs::path{"off"}}) {
    setenv("FETCHOP_CACHE", setting.c_str(), 1);
    EXPECT_EQ(compiles() + compiles(), 2);
  }
  setenv("FETCHOP_CACHE", cache.c_str(), 1);
  compiles();
  fs::permissions(cache, fs::perms::owner_read | fs::perms::owner_exec);
  EXPECT_EQ(compiles(), 0);
  EXPECT_EQ(compiles({.unchecked = true}), 1);
  fs::permissions(cache, fs::perms::all);
  EXPECT_EQ(compiles(), 1);
}

TEST_F(Cache, IsNotReadFromAnotherUsersFolder) {
  compiles();
  // Only root can give a folder away, and only root could then read it.
  const bool is_given_away = chown(cache.c_str(), geteuid() + 1, getegid()) == 0;
  EXPECT_EQ(compiles(), is_given_away ? 1 : 0);
}

TEST_F(Cache, KeepsDriversApart) {
  const std::string run = "fetchop run degrees.fop edges=[[0,1]] nodes=2 --target gpu | head -1";
  EXPECT_EQ(shell(run + "; POCL_DEVICES=basic " + run).out,
            "out_degree = [1, 0]\nout_degree = [1, 0]\n");
  EXPECT_EQ(entries().size(), 2);
}

TEST_F(Cache, SurvivesEightProcessesOnAColdFolder) {
  const Outcome outcome = shell(
      "for p in 1 2 3 4 5 6 7 8; do fetchop run degrees.fop edges=[[0,1],[0,1]] nodes=2 & done; "
      "wait");
  EXPECT_EQ(occurrences(outcome.out, "out_degree = [2, 0]\nin_degree = [0, 2]\n"), 8)
      << outcome.err;
  EXPECT_EQ(entries().size(), 1);
}

TEST_F(Cache, DropsItsOldestEntriesPastItsSize) {
  compiles();
  write("cache/old.fopbin", "");
  write("cache/not ours", "");
  fs::resize_file(cache / "old.fopbin", 300 << 20);
  fs::last_write_time(cache / "old.fopbin",
                      fs::file_time_type::clock::now() - std::chrono::hours{1});
  compiles({.unchecked = true});
  EXPECT_FALSE(fs::exists(cache / "old.fopbin"));
  EXPECT_EQ(entries().size(), 3);
}

}  // namespace
}  // namespace fetchop::test
