"""The routes that the Kubernetes API server calls, in the service or in front of it."""
