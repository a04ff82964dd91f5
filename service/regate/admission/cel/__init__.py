"""CEL as the Kubernetes API server speaks it, on `cel-expr-python`.

That library is an extra. Only `compiler` imports it, and is itself imported on first use.
"""
