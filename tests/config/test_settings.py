from pathlib import Path

import numpy as np
import pytest

from searchproof import InputError
from searchproof.api.execute import prepare
from tests.support.files import write


def test_the_nearest_setting_wins():
    write("searchproof.toml", "k = 4\nseed = 9\nsample = 1\n[recall]\nk = 5\nsample = 2\n[recall.casual]\nk = 6\n")
    assert prepare("recall.casual", {"k": "7"}).k == 7
    casual = prepare("recall.casual", {})
    assert (casual.k, casual.sample, casual.seed, casual.text_field) == (6, 2, 9, "text")
    assert (prepare("recall.chaos", {}).k, prepare("query", {}).k) == (5, 4)


def test_paths_in_a_config_are_relative_to_it_and_flags_to_the_working_folder():
    write("project/s.toml", '[corpus]\npath = "lines.jsonl"\ntext_field = "translit"\n')
    settings = prepare("query", {"config": "project/s.toml", "json": "out.json"})
    assert (settings.corpus, settings.text_field) == (Path("project/lines.jsonl"), "translit")
    assert settings.json == Path("out.json")


@pytest.mark.parametrize("where", ["type=verse,rahao", ["type=verse, rahao"], {"type": ["verse", "rahao"]}])
def test_where_reads_alike_as_a_flag_a_key_or_a_keyword(where):
    assert prepare("recall.roundtrip", {"where": where}).where == (("type", ("verse", "rahao")),)


def test_a_notebooks_numbers_and_paths_are_accepted():
    settings = prepare("query", {"k": np.int64(3), "corpus": Path("c.csv")})
    assert (settings.k, settings.corpus) == (3, Path("c.csv"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_config_saved_on_windows_is_read(encoding):
    Path("searchproof.toml").write_bytes('[Corpus]\r\ntext_field = "légende"\r\n'.encode(encoding))
    assert prepare("query", {}).text_field == "légende"


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ("[recall.casual]\nsampel = 6", r'\[recall.casual\] has an unknown key "sampel"\.\nDid you mean "sample"'),
        ("[recal]\nk = 1", 'Did you mean "recall"'),
        ("[corpus]\nfile = 'x'", r'\[corpus\] has an unknown key "file"'),
        ("[query]\nsample = 3", 'unknown key "sample"'),
        ("[recall]\nmin_pass_at_1 = 99", "recall.min_pass_at_1 is 99"),
        ("[recall]\nmin_pass_at_1 = nan", "recall.min_pass_at_1 is nan"),
        ("k = ", "not valid TOML"),
        ("format = 2", "newer searchproof"),
    ],
)
def test_a_mistake_in_the_config_is_named(config, said):
    write("searchproof.toml", config)
    with pytest.raises(InputError, match=said):
        prepare("recall.roundtrip", {})


def test_an_unknown_keyword_is_named():
    with pytest.raises(InputError, match='Did you mean "corpus"'):
        prepare("query", {"corpos": "x"})


def test_two_outputs_cannot_go_to_one_place():
    with pytest.raises(InputError, match="name one place"):
        prepare("query", {"json": "-", "markdown": "-"})


def test_a_share_may_start_with_its_point():
    assert prepare("recall.casual", {"min_pass_at_3": ".95"}).min_pass_at_3 == 0.95
