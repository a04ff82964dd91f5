"""Text from a policy or a request, made so that it can neither steer a terminal nor fake a line."""


def printable_line(text: str, stand_in: str = "?") -> str:
    return text if text.isprintable() else "".join(c if c.isprintable() else stand_in for c in text)
