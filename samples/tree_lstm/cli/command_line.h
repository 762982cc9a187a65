#pragma once

namespace tree_lstm {

/// Runs the command that the arguments name, or prints the help that they ask for. Throws
/// `UsageError` if they are wrong.
void run_command_line(int argc, const char* const* argv);

}  // namespace tree_lstm
