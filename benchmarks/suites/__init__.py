"""Each module has `run(quick)`, which yields `Result`s. Its docstring starts with its title."""
