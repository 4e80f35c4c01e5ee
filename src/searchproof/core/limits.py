"""Sizes past which input is refused. Each is far above real use, and bounds the memory a run can take."""

MAX_LINE_BYTES = 64 << 20
MAX_REPLY_BYTES = 64 << 20  # after decompression
MAX_NESTING = 200
MAX_K = 10_000
MAX_DIMENSION = 65_536
