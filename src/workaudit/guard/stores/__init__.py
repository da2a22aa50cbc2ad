"""Where attempts and results are kept, and what an operator does to them."""
