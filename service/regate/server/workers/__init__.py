"""`--workers N`: a supervisor that loads and watches, and workers that serve.

Each worker is a new interpreter, joined to the supervisor by one `link`. Whatever it must know
arrives over that link as a `feed`: first the state so far, and then each change, in order.
"""
