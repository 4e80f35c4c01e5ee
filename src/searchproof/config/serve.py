"""Settings of the embedded engines and their server."""

from pathlib import Path
from typing import Annotated, ClassVar, Literal

from msgspec import Meta

from searchproof.config.common import CorpusSettings, Settings, Unused, because
from searchproof.config.declare import setting, settings
from searchproof.config.values import Dimension, Port
from searchproof.core.search import Distance

# How a parent that starts the server learns its URL, and has it end when the parent does.
LISTENING = "listening on "
STOP_WITH_STDIN = "SEARCHPROOF_STOP_WITH_STDIN"

Storage = Literal["f16", "f32"]
Links = Annotated[int, Meta(ge=2, le=512)]
Ef = Annotated[int, Meta(ge=1, le=100_000)]
Shards = Annotated[int, Meta(ge=1, le=1024)]


@settings
class ServeSettings(CorpusSettings, Settings):
    """Serve the embedded text and vector engines over HTTP."""

    host: str = setting("127.0.0.1", "The address to listen on.", "H")
    port: Port = setting(7777, "The port; 0 picks a free one.")
    dim: Dimension | None = setting(None, "The vectors' dimension.  [default: that of the first item]", "D")
    distance: Distance | None = setting(None, "How vectors are compared.  [default: cosine]")
    storage: Storage | None = setting(None, "The precision of the indexed vectors.  [default: f32]")
    m: Links = setting(16, "HNSW links for each vector.")
    ef_construction: Ef = setting(200, "HNSW candidates kept while inserting.")
    shards: Shards = setting(1, "Split the items among this many graphs.")
    peers: tuple[str, ...] = setting((), "Be a region node over these other servers.", "URL,URL", commas=True)
    data: Path | None = setting(None, "Keep the items in this folder, across restarts and kills.", "DIR")

    selects_rows: ClassVar[bool] = False

    def unused(self) -> Unused:
        if self.peers:
            yield from because("a region node has no index of its own", "m", "ef_construction")
