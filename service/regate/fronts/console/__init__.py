"""The web console: what a server decides, and why. It changes nothing."""
