"""Tools for those who write policy: the test runner, its coverage and its reports."""
