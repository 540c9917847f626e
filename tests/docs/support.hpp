#pragma once

// What the manual's code takes for granted.

#include <cmath>
#include <cstdio>
#include <iostream>

#include "fetchop/operators.hpp"
#include "fetchop/tbb.hpp"
#include "support/modes.hpp"

#undef assert
#define assert(condition) EXPECT_TRUE(condition)

using namespace fetchop;

class Manual : public test::OnDevice {
 protected:
  /// The first line is `$ fetchop ...`.
  static void expect_transcript(const std::string& text) {
    const std::size_t end = text.find('\n');
    const std::string command =
        "fetchop() { '" FETCHOP_TOOL "' \"$@\"; }; " + text.substr(2, end - 2) + " 2>&1";
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> pipe{popen(command.c_str(), "r"), pclose};
    std::string printed(1 << 16, '\0');
    printed.resize(std::fread(printed.data(), 1, printed.size(), pipe.get()));
    EXPECT_EQ(printed, text.substr(end + 1)) << command;
  }
};
