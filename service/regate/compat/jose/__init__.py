"""JSON Web Signatures and JSON Web Keys."""
