"""Loading an admission policy, and judging and mutating requests by it."""
