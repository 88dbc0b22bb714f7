"""What CUDA, OpenCL and Metal share: the printer, kernel sources, the tile loops' launches, and an executor's logic."""
