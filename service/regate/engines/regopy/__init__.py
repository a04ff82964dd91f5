"""The engine that asks regopy, a C++ evaluator of Rego, for a second opinion."""
