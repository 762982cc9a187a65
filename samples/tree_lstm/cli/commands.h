#pragma once

// The program's commands. Each prints its result or throws.

#include "samples/tree_lstm/cli/options.h"

namespace tree_lstm {

void train(const Options& options);
void eval(const Options& options);
void predict(const Options& options);
void profile(const Options& options);
void inspect(const Options& options);

}  // namespace tree_lstm
