"""The sections of OPA's configuration, as Regate's settings."""
