#include <CLI/CLI.hpp>

#include "cli/commands.hpp"
#include "cli/terminal.hpp"

namespace futhark_rt::tools {
namespace {

void add_target_options(CLI::App& command, Target& target, const std::string& backend_default) {
  command.add_option("-b,--backend", target.backend, "Default: " + backend_default)
      ->check(CLI::IsMember(kBackends));
  command.add_option("-d,--device", target.device, "Part of a device's name, or #N");
  command.add_option("--param", target.params,
                     "NAME=VALUE for the copy kernels, such as copy.tile_bytes=8192");
}

int run(int argc, char** argv) {
  CLI::App app("futhark-rt: devices, checks, benchmarks, tuning and profiles");
  app.set_version_flag("--version", futhark_rt_version());
  app.require_subcommand(1);
  app.failure_message(CLI::FailureMessage::simple);
  int status = 0;
  Target target;
  std::string cases_file;
  const std::string usual_backend = "FUTHARK_RT_BACKEND, else multicore";

  app.add_subcommand("devices", "List backends and devices, and why one is unavailable")->callback([&] {
    status = list_devices();
  });

  int random_count = 300;
  CLI::App& check_command = *app.add_subcommand("check", "Run the LMAD conformance cases on this hardware");
  add_target_options(check_command, target, "all that are available");
  check_command.add_option("--random", random_count, "How many random layouts to add")
      ->check(CLI::Range(0, 1'000'000))
      ->capture_default_str();
  bool quick = false;
  check_command.add_flag("--quick", quick, "Only a sample of the cases, for simulators and sanitizers");
  check_command.callback([&] { status = check(target, random_count, quick); });

  std::string json_file;
  CLI::App& bench_command = *app.add_subcommand("bench", "Time copies beside a flat copy of the same bytes");
  add_target_options(bench_command, target, usual_backend);
  bench_command.add_option("--cases", cases_file, "Cases to run, in place of the standard ones");
  bench_command.add_option("--json", json_file, "Also write the results here");
  bench_command.callback([&] { status = bench(target, cases_file, json_file); });

  ProgramTuningRequest program;
  bool show = false;
  bool forget = false;
  CLI::App& tune_command = *app.add_subcommand(
      "tune", "Search a program's parameters (tune -- ./prog < input), or the copy kernels', and store them");
  add_target_options(tune_command, target, usual_backend);
  tune_command.add_option("--seconds", program.seconds, "Time for the whole search")
      ->check(CLI::Range(0.1, 1e6))
      ->capture_default_str();
  tune_command.add_option("--cases", cases_file, "Copies to tune on, in the format of bench");
  tune_command.add_flag("--show", show, "Print the store instead");
  CLI::Option* command =
      tune_command.add_option("PROGRAM", program.command, "After --, a Futhark executable and its options")
          ->excludes("--backend", "--device", "--param", "--cases", "--show");
  tune_command
      .add_option("--tolerance", program.tolerance, "How far the program's floats may move, as a ratio")
      ->needs(command)
      ->check(CLI::Range(0.0, 1.0))
      ->capture_default_str();
  tune_command.add_flag("--forget", forget, "Remove the program's stored values instead")->needs(command);
  tune_command.callback([&] {
    // As they were typed: the parser takes a word in brackets for a list.
    if (char** dashes = std::find(argv, argv + argc, std::string_view("--")); dashes != argv + argc)
      program.command.assign(dashes + 1, argv + argc);
    if (program.command.empty()) {
      status = show ? show_tuning(target) : tune(target, cases_file, program.seconds);
    } else {
      status = forget ? forget_program(program.command) : tune_program(program);
    }
  });

  ExplainRequest question;
  CLI::App& explain_command = *app.add_subcommand(
      "explain", "Say what can be done with each loop or kernel of a program, or why not");
  explain_command
      .add_option("PROGRAM", question.program, "A .fut file. $FUTHARK, or else futhark, compiles it")
      ->required();
  explain_command.add_option("-b,--backend", question.backend)
      ->check(CLI::IsMember({"c", "multicore", "opencl", "cuda"}))
      ->capture_default_str();
  explain_command.add_option("--dump-after", question.dump_after,
                             "For developers: print the tree after this pass instead");
  explain_command.callback([&] { status = explain(question); });

  ReportRequest request;
  CLI::App& report_command =
      *app.add_subcommand("report", "Show a profile: ours, Futhark's own, or futhark bench --json");
  report_command.add_option("FILE", request.input, "The profile; - is standard input")->required();
  report_command.add_option("-f,--format", request.format)
      ->check(CLI::IsMember({"table", "trace", "html", "json", "csv"}))
      ->capture_default_str();
  report_command.add_option("-o,--output", request.output, "Write here instead of to standard output");
  report_command.add_option("--top", request.top, "Rows in the table")
      ->check(CLI::Range(1, 1'000'000'000))
      ->capture_default_str();
  report_command.add_option("--source", request.source, "The folder in which the program was compiled");
  CLI::Option* diff = report_command.add_option("--diff", request.old, "Compare with this older profile");
  report_command
      .add_option("--fail-over", request.fail_over, "Exit with 1 if slower by more than this percentage")
      ->needs(diff)
      ->check(CLI::Range(0.0, 1e9));
  report_command
      .add_flag("--allow-mismatch", request.allow_mismatch, "Judge runs that are unlike or incomplete anyway")
      ->needs(diff);
  report_command.callback([&] { status = report(request); });

  app.add_subcommand("package", "Make a Python wheel of a Futhark program");
  if (argc > 1 && argv[1] == std::string_view("package")) package({argv + 2, argv + argc});

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  return status;
}

}  // namespace
}  // namespace futhark_rt::tools

int main(int argc, char** argv) {
  using namespace futhark_rt::tools;
  try {
    return run(argc, argv);
  } catch (const futhark_rt::Exception& error) {
    clear_progress();
    std::cerr << "futhark-rt: " << error.what() << '\n';
  } catch (const std::exception& error) {
    clear_progress();
    std::cerr << "futhark-rt: " << printable(error.what()) << '\n';
  }
  return 2;
}
