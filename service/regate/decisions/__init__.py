"""Making a decision: the one way from a front end to the policy, and where the work runs."""
