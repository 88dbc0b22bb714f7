"""The formulas, each written once. They know nothing of launches or backends."""
