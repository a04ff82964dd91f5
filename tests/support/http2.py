"""HTTP/2 frames written by hand, for gRPC calls that grpcio's client cannot or will not make."""

import struct

DATA, HEADERS, RESET, SETTINGS, PING, GOAWAY, WINDOW = 0, 1, 3, 4, 6, 7, 8
END_STREAM = ACK = 1
END_HEADERS = 4
FRAME_HEAD = struct.Struct(">IBI")
PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"


def frame(kind, flags, stream, payload=b""):
    return FRAME_HEAD.pack(len(payload) << 8 | kind, flags, stream) + payload


def call_headers(authority, method, metadata=None):
    """As HPACK literals, in Latin-1."""
    fields = {
        ":method": "POST",
        ":scheme": "http",
        ":path": f"/regate.v1.PolicyService/{method}",
        ":authority": authority,
        "content-type": "application/grpc",
        "te": "trailers",
        **(metadata or {}),
    }
    literals = (f"\0{len(name):c}{name}{len(text):c}{text}" for name, text in fields.items())
    return "".join(literals).encode("latin-1")
