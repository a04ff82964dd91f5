"""Second compilations of a policy, which report what they do. Decisions never run them."""
