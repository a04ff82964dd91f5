"""The decision log. `records` is its format, for writers and readers alike.

    request's path       one thread                      a thread for each sink
    entries.capture  ->  formatting, with the masks  ->  outbox  ->  files, uploads

`pipeline` joins these. Each arrow is a buffer of bounded size, and what does not fit is counted.
"""
