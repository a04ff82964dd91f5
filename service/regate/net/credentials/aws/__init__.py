"""AWS: where its keys come from, and the signatures and tokens that are made with them."""
