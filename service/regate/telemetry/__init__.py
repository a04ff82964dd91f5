"""What a server tells of its decisions: the decision log, metrics and spans."""
