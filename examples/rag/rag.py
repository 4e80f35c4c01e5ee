"""Three retrievers over the indexes that index.py built. Without a tenant, each searches all documents."""

import json
import math
import re
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from model import embed

_FUSED_DEPTH, _FUSION_K = 100, 60


class Index:
    def __init__(self, name):
        stored = np.load(Path(__file__).with_name(f"{name}.npz"))
        self.rows, self.vectors = json.loads(str(stored["rows"])), stored["vectors"]
        self.tenants = np.array([row["tenant"] for row in self.rows])
        self.postings = defaultdict(dict)
        for number, row in enumerate(self.rows):
            for word, times in Counter(_words(row["text"])).items():
                self.postings[word][number] = times

    def dense(self, query, k, tenant=None):
        return self._best(self.vectors @ embed(query), k, tenant)

    def hybrid(self, query, k, tenant=None, weight=0.5):
        """Fuses the dense and the BM25 ranking by reciprocal rank. `weight` is the dense one's share."""
        fused = np.zeros(len(self.rows))
        for share, scores in ((weight, self.vectors @ embed(query)), (1 - weight, self._bm25(query))):
            top = [number for number in self._ranked(scores, tenant)[:_FUSED_DEPTH] if scores[number] > 0]
            fused[top] += share / (_FUSION_K + 1 + np.arange(len(top)))
        return self._best(fused, k, tenant)

    def _bm25(self, query):
        """Chunks are of nearly one length, so there is no term for it."""
        scores = np.zeros(len(self.rows))
        for word in set(_words(query)):
            holders = self.postings.get(word, {})
            rarity = math.log(1 + (len(self.rows) - len(holders) + 0.5) / (len(holders) + 0.5))
            for number, times in holders.items():
                scores[number] += rarity * times * 2.2 / (times + 1.2)
        return scores

    def _ranked(self, scores, tenant):
        order = np.argsort(-scores, kind="stable")
        return order if tenant is None else order[self.tenants[order] == tenant]

    def _best(self, scores, k, tenant):
        return [self.rows[number] | {"score": float(scores[number])} for number in self._ranked(scores, tenant)[:k]]


def _words(text):
    return re.findall(r"\w+", text.lower())


_small = Index("small")
small, hybrid, large = _small.dense, _small.hybrid, Index("large").dense
