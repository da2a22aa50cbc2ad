"""One module for each part of the product. Each has `run(folder, large)`, which yields comparisons."""
