"""Work that runs in a process of its own, so that it shares no GIL with admission."""
