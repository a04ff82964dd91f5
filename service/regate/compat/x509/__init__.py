"""Certificates, as Go's `crypto/x509` reads and verifies them. Import these on first use."""
