#include <CLI/CLI.hpp>
#include <iostream>

#include "fetchop/codegen/options.hpp"
#include "fetchop/codegen/target.hpp"
#include "fetchop/tools/commands.hpp"

namespace {

using namespace fetchop;

constexpr int failure = 1;
constexpr int wrong_usage = 2;

constexpr const char* examples = R"(Examples:
  fetchop run examples/tally.fop 'keys=[0,2,2]' 'weights=[1.5,2,4]' limit=3 bins=3
  fetchop run examples/degrees.fop edges=edges.npy nodes=8298 --save out_degree=out.npy
  fetchop run examples/tally.fop 'keys=[0,2,2]' 'weights=[1.5,2,4]' limit=3 --grad 'sums=[1,2,3]'
  fetchop dump examples/tally.fop --target cpu
  fetchop explain examples/tally.fop n=1000000 bins=256)";

template <class Names>
CLI::IsMember one_of(const Names& names) {
  return CLI::IsMember{std::vector<std::string>(names.begin(), names.end())};
}

/// An option that may be given many times, with one `name=VALUE` each time.
void add_list(CLI::App& command, const std::string& name, std::vector<std::string>& list,
              const std::string& form, const std::string& help) {
  command
      .add_option_function<std::string>(
          name, [&list](const std::string& text) { list.push_back(text); }, help)
      ->type_name(form)
      ->trigger_on_parse();
}

void add_device_options(CLI::App& command, tools::Request& request) {
  command.add_option("--device", request.device, "The device, by number or part of its name")
      ->type_name("N|TEXT");
  command
      .add_option("--target", request.target,
                  "Generate code as for this kind of device; gpu where no device is used")
      ->check(one_of(architecture_names));
}

CLI::App& add_kernel_command(CLI::App& app, const std::string& name, const std::string& help,
                             tools::Request& request) {
  CLI::App& command = *app.add_subcommand(name, help);
  command.add_option("FILE", request.file, "A .fop file")->required();
  command.add_option("ARG", request.arguments, "name=NUMBER, name=[1,2,3] or name=FILE.npy");
  command.add_option("--kernel", request.kernel, "Which kernel, where the file has several")
      ->type_name("NAME");
  add_list(command, "--raw", request.raw, "name=FILE", "A file's bytes as a one-dimensional array");
  add_device_options(command, request);
  command.add_option("--strategy", request.strategy, "Use this strategy wherever it is legal")
      ->check(one_of(strategy_names));
  command.add_option("--schedule", request.schedule, "Use exactly these strategies, or fail")
      ->type_name("ARRAY=STRATEGY,...");
  add_list(command, "--set", request.knobs, "knob=NUMBER", "Change a number of the machine model");
  command.add_flag("--unchecked", request.unchecked,
                   "Leave out bounds checks and all other checks");
  command.add_flag("--reproducible", request.reproducible,
                   "The same bits on every run and device: exact sums, and tickets by index");
  if (name == "run") return command;
  add_list(command, "--layout", request.layouts, "name=KIND",
           "dense, strided, indexed, bucketed or indexed-bucketed");
  command.add_flag("--adjoint", request.adjoint, "Show the kernels of the adjoint instead");
  return command;
}

int run_command_line(int argc, char** argv) {
  tools::Request request;
  CLI::App app{"Write the obvious atomic, get the expert's OpenCL kernel.", "fetchop"};
  app.footer(examples);
  app.set_version_flag("--version", "fetchop " FETCHOP_VERSION);
  app.require_subcommand(1);
  CLI::App& dump =
      add_kernel_command(app, "dump", "Print a kernel's OpenCL C; needs no device", request);
  dump.add_flag("--ir", request.ir, "Print the text form after the passes");
  dump.add_flag("--passes", request.passes, "Print the text form after each pass that changes it");
  CLI::App& explain =
      add_kernel_command(app, "explain", "Say which strategy each atomic gets, and why", request);
  explain.add_flag("--schedules", request.schedules, "List the legal schedules instead");
  explain.add_flag("--model", request.model, "List the numbers of the machine model instead");
  CLI::App& run =
      add_kernel_command(app, "run", "Run a kernel and print the arrays that it writes", request);
  add_list(run, "--save", request.save, "name=FILE.npy", "Write that array to a file");
  add_list(run, "--grad", request.seeds, "name=VALUE",
           "The gradient of a written array; gives NAME.grad for each float input");
  run.add_option("--repeat", request.repeat,
                 "Time N launches after a warm-up, and print the median")
      ->type_name("N")
      ->check(CLI::Range(1, 1'000'000));
  const CLI::App& devices = *app.add_subcommand("devices", "List the devices and their atomics");
  add_device_options(*app.add_subcommand("selftest", "Check every atomic on a device"), request);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : wrong_usage;
  }
  if (dump) {
    tools::dump(request, std::cout);
  } else if (explain) {
    tools::explain(request, std::cout);
  } else if (run) {
    tools::run(request, std::cout);
  } else if (devices) {
    tools::devices(std::cout);
  } else if (!tools::selftest(request, std::cout)) {
    return failure;
  }
  if (!std::cout.flush()) throw Error{"cannot write to standard output"};
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run_command_line(argc, argv);
  } catch (const std::exception& error) {
    const auto* const ours = dynamic_cast<const Error*>(&error);
    std::cerr << (ours != nullptr && ours->line() != 0 ? "" : "fetchop: error: ") << error.what()
              << '\n';
    return dynamic_cast<const tools::UsageError*>(&error) != nullptr ? wrong_usage : failure;
  }
}
