"""The Kubernetes API: its objects, and a client."""
