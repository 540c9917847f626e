#pragma once

#include "choose/estimate.hpp"
#include "choose/request.hpp"

namespace fetchop {

/// One launch, in the terms of the form of the kernel that it runs.
struct Launch {
  const Analysis& analysis;
  const LaunchArguments& arguments;
  const LaunchSizes& sizes;
  const Request& request;
};

/// A schedule, and the reasons for it.
struct Choice {
  Schedule schedule;
  /// For each array with atomics.
  PerSymbol<Estimates> estimates;
  /// The time that the launch is expected to take, in the units of `MachineModel`.
  double cost = 0;
};

/// Gives each array the strategy that was asked for, if that is legal, and else the cheapest.
Choice choose_schedule(const Launch& launch);

/// Throws an `ArgumentError` with the reason if an array did not get what the request names for it.
void require_request_met(const Launch& launch, const Choice& choice);

std::string explain_choice(const Launch& launch, const Choice& choice);

}  // namespace fetchop
