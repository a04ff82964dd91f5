"""Azure's managed identities, and signing with a key in Key Vault."""
