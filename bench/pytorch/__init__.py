"""The workloads in PyTorch, batched by hand."""
