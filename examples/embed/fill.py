"""Puts the help articles and their vectors into a new table, as an application would."""

import csv
import os
from pathlib import Path

import psycopg
from minilm import embed

with Path(__file__).with_name("articles.csv").open(encoding="utf-8") as file:
    rows = [(row["id"], row["text"], str(embed(row["text"]).tolist())) for row in csv.DictReader(file)]

with psycopg.connect(os.environ["DATABASE_URL"]) as connection:
    connection.execute("create extension if not exists vector")
    connection.execute("create table articles (id text primary key, text text, embedding vector(384))")
    connection.cursor().executemany("insert into articles values (%s, %s, %s)", rows)
    connection.execute("create index on articles using hnsw (embedding vector_cosine_ops)")
