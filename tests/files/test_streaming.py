import gzip

import numpy as np
import polars as pl
import pytest
from pyarrow import parquet

from robustda.files.options import ReadOptions
from robustda.files.training import read_training


@pytest.fixture(params=["csv", "csv.gz", "parquet"])
def folder(request, tmp_path, either_way):
    """Files sorted by class. The last has the only stray word, rare class and rare level."""
    random = np.random.default_rng(0)
    for part, label in {1: "a", 2: "b", 3: None, 10: "b"}.items():
        x, labels, site = random.normal(size=300).round(2).tolist(), [label] * 300, ["1", "2"] * 150
        if part == 10:
            x, labels[-3:], site[:200] = [*map(str, x[1:]), "lost"], ["rare"] * 3, ["far"] * 200
        frame = pl.DataFrame({"x": x, "site": site, "class": labels})
        frame = frame.select(frame.columns[:: -1 if part == 2 else 1])
        path = tmp_path / f"part{part}.{request.param}"
        if request.param == "parquet":
            frame.write_parquet(path)
        else:
            text = frame.write_csv().encode()
            path.write_bytes(gzip.compress(text) if request.param == "csv.gz" else text)
    (tmp_path / "_SUCCESS").touch()
    return tmp_path


def test_streaming_gives_the_rows_that_holding_gives(folder, read):
    held, streamed = read(folder), read(folder / "part*", stream_above=0)
    assert (held.streamed, streamed.streamed) == (False, True)
    assert held.class_counts == streamed.class_counts == {"a": 300, "b": 597, "rare": 3}
    assert held.dataset.schema == streamed.dataset.schema
    assert set(held.dataset.schema.features[1].levels) == {"1", "2", "far"}
    assert any("'lost' in row 1200" in notice and "part10" in notice for notice in streamed.notices)
    for part in ("values", "labels"):
        for pick in (lambda rows: rows.collect(), lambda rows: rows.sample(20)):
            expected, found = (getattr(pick(data.dataset.rows), part) for data in (held, streamed))
            assert np.array_equal(found, expected, equal_nan=True)
    assert streamed.dataset.block.index.tolist() == list(range(900))


def test_the_sample_is_bounded_seeded_and_traceable(folder, read, monkeypatch):
    monkeypatch.setattr("robustda.files.training.SAMPLE_ROWS", 200)
    whole, sample = read(folder), read(folder, stream_above=0)
    assert 150 < len(sample.rows) < 250
    assert (sample.labels.codes == 2).sum() == 3
    assert sample.rows.tolist() == read(folder, stream_above=0).rows.tolist()
    same = np.searchsorted(whole.rows, sample.rows)
    np.testing.assert_array_equal(sample.features.columns[0], whole.features.columns[0][same])
    assert sample.lines.tolist() == whole.lines[same].tolist()
    assert sample.file_names.codes.tolist() == ((sample.rows - 1) // 300).tolist()
    typed = sample.typed(["x"]).table.columns[0]
    assert typed.levels[typed.codes[-1]] == "lost"


def test_the_fit_finds_its_sample_among_the_held_rows(read, monkeypatch):
    random = np.random.default_rng(0)
    labels = np.where(np.arange(20_000) % 7, np.arange(20_000) // 19_850, None)
    text = "x,class\n" + "".join(
        f"{random.normal():.3f},{'' if k is None else k}\n" for k in labels
    )
    monkeypatch.setattr("robustda.files.training.SAMPLE_ROWS", 4000)
    expected, streamed = read(text).dataset.rows.sample(), read(text, stream_above=0).dataset
    monkeypatch.delattr("robustda.workers.Workers.total")
    np.testing.assert_array_equal(streamed.rows.sample().values, expected.values)
    np.testing.assert_array_equal(streamed.rows.sample().index, expected.index)


def test_a_row_number_is_found_in_a_sample(read, monkeypatch):
    monkeypatch.setattr("robustda.files.training.SAMPLE_ROWS", 200)
    text = "n,age,class\n" + "".join(f"{n},{n // 9},{n % 2}\n" for n in range(5000))
    assert read(text, stream_above=0).features.names == ("age",)


def test_a_caller_can_refuse_large_input_before_it_is_parsed(save):
    def refuse():
        raise ValueError("too large")

    with pytest.raises(ValueError, match="too large"):
        read_training(
            save("x,class\n1,a\n2\n"), "class", ReadOptions(stream_above=0), if_large=refuse
        )


def test_huge_row_groups_are_split(iris, read, tmp_path, monkeypatch):
    monkeypatch.setattr("robustda.files.formats.parquet._GROUP_BYTES", 100)
    monkeypatch.setattr("robustda.files.formats.parquet.PIECE_CELLS", 100)
    pl.read_csv(iris.text().encode()).write_parquet(tmp_path / "a.parquet")
    data = read(tmp_path / "a.parquet", stream_above=0)
    iris.check(data)
    assert parquet.read_metadata(data.dataset.rows.parts[0].piece.file.path).num_row_groups == 4


def test_folders_named_for_a_column(save, tmp_path):
    for label in "ab":
        save("x\n1.5\n2.5\n", f"class={label}/part.csv")
    assert read_training(tmp_path, "class").class_counts == {"a": 2, "b": 2}


def test_files_of_different_tables_are_refused(save, tmp_path):
    save("x,class\n1,a\n", "a.csv")
    save("y,class\n1,a\n", "b.csv")
    with pytest.raises(ValueError, match="differ in the columns 'x' and 'y'"):
        read_training(tmp_path, "class")


def test_a_file_that_changes_between_passes(iris, save):
    data = read_training(save(iris.text()), "class", ReadOptions(stream_above=0))
    save(iris.text()[:500])
    with pytest.raises(ValueError, match="changed while"):
        data.dataset.rows.collect()


def test_converted_copies_are_removed(iris, read, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    data = read(gzip.compress(iris.text().encode("utf-16")))
    assert len(list(scratch.iterdir())) == 1
    del data
    assert not list(scratch.iterdir())


@pytest.mark.parametrize(
    ("path", "message"), [("no.csv", "not exist"), ("*.csv", "No file match"), ("", "holds no")]
)
def test_missing_input(tmp_path, path, message):
    with pytest.raises(ValueError, match=message):
        read_training(tmp_path / path, "class")


@pytest.mark.parametrize("above", [0, 22])
def test_weights_are_those_of_the_dataset(iris, read, either_way, above):
    weights = np.arange(150) % 4 / 2
    cells = ["w", "", *map(str, weights[1:])]
    text = iris.text(",", [[*row, cell] for row, cell in zip(iris.rows(), cells, strict=True)])
    data = read(text, weights="W", stream_above=above)
    block, rows = data.dataset.block, data.dataset.rows
    np.testing.assert_array_equal(block.values, iris.values[weights > 0])
    scaled = weights * weights.sum() / (weights @ weights)
    np.testing.assert_allclose(block.weights, scaled[weights > 0])
    np.testing.assert_array_equal(block.weights, data.held.block.weights)
    np.testing.assert_allclose(rows.counts, scaled.reshape(3, 50).sum(axis=1))
    np.testing.assert_array_equal(rows.sample(9).values, data.held.rows.sample(9).values)
    assert (rows.sampled, data.unlabelled) == (True, 0)
    assert "38 rows with a weight of 0" in data.notices[0]


@pytest.mark.parametrize(("cell", "message"), [("-1", "negative"), ("two", "'two' in row 2")])
def test_bad_weights(read, cell, message):
    with pytest.raises(ValueError, match=message):
        read(f"x,w,class\n1.5,1,a\n2.5,{cell},b\n3.5,2,b\n", weights="w")


def test_rows_with_no_label_are_at_hand_and_bounded(read, either_way, monkeypatch):
    monkeypatch.setattr("robustda.files.training.SAMPLE_ROWS", 200)
    text = "id,x,class\n" + "".join(f"S{n},{n}.5,{['a', 'b', ''][n % 3]}\n" for n in range(900))
    for above, kept in ((22, 300), (0, 200)):
        found = read(text, stream_above=above).unknowns
        assert (found.count, found.features.names) == (300, ("x",))
        assert found.rows.tolist() == list(range(3, 3 * kept + 1, 3))
        assert found.features.columns[0].tolist() == (found.rows - 0.5).tolist()
        assert found.identifiers.levels[found.identifiers.codes[1]] == "S5"
