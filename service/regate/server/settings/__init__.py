"""The settings of a server: from flags, variables and the configuration file."""
