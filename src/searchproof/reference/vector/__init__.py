"""The vector engine: HNSW graphs on faiss, in one process or across several."""
