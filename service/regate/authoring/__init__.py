"""Tools for those who write policy: the test runner, coverage, and summaries of a policy."""
