"""Keys, signatures and JOSE. All but `jws` import `cryptography`, which is slow to load."""
