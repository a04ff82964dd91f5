"""What is being served, how it is replaced, and how a decision is made from it."""
