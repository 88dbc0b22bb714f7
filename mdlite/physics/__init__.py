"""The formulas, each written once. They know nothing of buffers or backends."""
