"""Keys and signatures. `cryptography` is slow to import, so import these on first use."""
