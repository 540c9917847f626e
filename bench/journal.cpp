// Each line is `start`, `blame`, `hung`, `finish` or `end`. A contender and a row follow after
// tabs.

#include "journal.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <sstream>
#include <tuple>
#include <utility>

#include "fetchop/expr/error.hpp"

namespace fetchop::bench {
namespace {

/// Each loss costs a restart, and perhaps all the patience.
constexpr int max_losses = 3;
/// Making and verifying 2^27 items on one core takes far longer than any contender's turn.
constexpr unsigned patience_for_setup = 4;

/// Global for the signal handler, and open to the last, since a driver can also hang at exit.
volatile std::sig_atomic_t file = -1;

/// Unbuffered, so that it survives a crash.
void append(std::string_view line) {
  if (file >= 0) std::ignore = write(file, line.data(), line.size());
}

void give_up(int /*signal*/) {
  append("hung\n");
  _exit(EXIT_FAILURE);
}

}  // namespace

Journal::Journal(const std::filesystem::path& path, unsigned patience) : patience_{patience} {
  if (path.empty()) return;
  read(path);
  file = open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (file < 0) throw Error{fmt::format("cannot write the journal '{}'", path.string())};
  append("start\n");
  std::signal(SIGALRM, give_up);
}

void Journal::read(const std::filesystem::path& path) {
  std::string running;
  std::string running_row;
  const auto lose = [&](Mishap mishap) {
    if (running.empty()) return;
    losses_by_row_[running_row][running] = mishap;
    ++losses_by_contender_[std::exchange(running, {})];
  };
  std::ifstream lines{path};
  for (std::string line; std::getline(lines, line); is_resumed_ = true) {
    std::string event;
    std::string contender;
    std::string row;
    std::istringstream fields{line};
    for (std::string* field : {&event, &contender, &row}) std::getline(fields, *field, '\t');
    if (event == "start") lose(Mishap::failed);
    if (event == "hung") lose(Mishap::hung);
    if (event == "finish") finished_.insert(row);
    running = contender;
    running_row = row;
  }
  lose(Mishap::failed);
}

Outcomes Journal::begin(std::string row) {
  row_ = std::move(row);
  Outcomes absent = losses_by_row_[row_];
  for (const auto& [contender, losses] : losses_by_contender_) {
    if (losses >= max_losses && contender != setup && contender != "fetchop")
      absent.try_emplace(contender, Mishap::dropped);
  }
  blame(setup);
  return absent;
}

void Journal::blame(std::string_view contender) {
  if (file < 0) return;
  append(fmt::format("blame\t{}\t{}\n", contender, row_));
  alarm(contender == setup ? patience_for_setup * patience_ : patience_);
}

void Journal::finish() { append(fmt::format("finish\t\t{}\n", row_)); }

void Journal::end() { append("end\n"); }

}  // namespace fetchop::bench
