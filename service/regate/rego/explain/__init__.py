"""Says why a decision came out as it did, from the records of a traced evaluation."""
