#pragma once

// All of the library but <copse/eigen.h> and <copse/mpi.h>.
//
// Where a declaration says nothing else:
//  - Bad arguments throw `copse::Error`, and change nothing.
//  - An argument is copied or used only during the call, so it need not outlive that.
//  - Any number of threads may call an object's const members at once, and its other members need
//    it to themselves. What records or reads an `Expr` needs that one's graph to itself.
//  - An object that has been moved from may only be assigned to or destroyed.
//
// Names in `copse::detail` are the library's own, and change without notice.

#include <copse/cells.h>
#include <copse/checkpoint.h>
#include <copse/communicator.h>
#include <copse/control.h>
#include <copse/data_parallel.h>
#include <copse/error.h>
#include <copse/executor.h>
#include <copse/export.h>
#include <copse/fold.h>
#include <copse/gradcheck.h>
#include <copse/graph.h>
#include <copse/kfac.h>
#include <copse/layers.h>
#include <copse/normalization.h>
#include <copse/ops.h>
#include <copse/optimizer.h>
#include <copse/parallel.h>
#include <copse/parameter_set.h>
#include <copse/recurrent.h>
#include <copse/request_queue.h>
#include <copse/traced.h>
#include <copse/training.h>
#include <copse/transformer.h>
#include <copse/tree.h>
#include <copse/tree_lstm.h>
#include <copse/tree_reader.h>
#include <copse/value_store.h>
#include <copse/version.h>
#include <copse/vocabulary.h>
#include <copse/word_vectors.h>
