#pragma once

#include <iosfwd>
#include <string>
#include <vector>

#include "fetchop/expr/error.hpp"

namespace fetchop::tools {

/// The command line itself is wrong.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// A command line. Each list holds `name=VALUE` texts.
struct Request {
  std::string file;
  std::vector<std::string> arguments;
  std::vector<std::string> raw;
  std::vector<std::string> save;
  std::vector<std::string> layouts;
  std::vector<std::string> seeds;
  std::vector<std::string> knobs;
  std::string kernel;
  std::string device;
  std::string target;
  std::string strategy;
  std::string schedule;
  bool unchecked = false;
  bool reproducible = false;
  bool ir = false;
  bool passes = false;
  bool schedules = false;
  bool model = false;
  bool adjoint = false;
  int repeat = 0;
};

void dump(const Request& request, std::ostream& out);
void explain(const Request& request, std::ostream& out);
void run(const Request& request, std::ostream& out);
void devices(std::ostream& out);
/// Returns whether nothing failed.
bool selftest(const Request& request, std::ostream& out);

}  // namespace fetchop::tools
