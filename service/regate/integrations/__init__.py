"""Guards for the views of web frameworks: one module for each, over `guards`."""
