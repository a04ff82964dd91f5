"""The Rego language: syntax, analysis, code generation, built-ins and values."""
