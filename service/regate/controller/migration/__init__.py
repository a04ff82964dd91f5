"""What would differ if the controller took Gatekeeper's place in a cluster. It only reads."""
