"""What generated code and built-ins run against."""
