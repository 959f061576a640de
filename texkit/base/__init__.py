"""What everything else stands on: errors, types, threads, progress, and compiled kernels."""
