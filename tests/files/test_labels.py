import numpy as np
import pytest


def table(labels):
    values = np.random.default_rng(0).normal(size=len(labels))
    return "x;class\n" + "".join(f"{x:.2f};{k}\n" for x, k in zip(values, labels, strict=True))


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["a", " a", "a ", "b  c", "b\xa0c"], {"a": 3, "b c": 2}),
        (["1", "1.0", "2", "2.00", "10"], {1: 2, 2: 2, 10: 1}),
        (["01", "1", "1.1", "1.10"], {"01": 1, "1": 1, "1.1": 1, "1.10": 1}),
        (["é", "e\N{COMBINING ACUTE ACCENT}", "e"], {"é": 2, "e": 1}),
        (["None", "Mild"] * 9, {"None": 9, "Mild": 9}),
        (["+", "-"] * 9, {"+": 9, "-": 9}),
        (["Na", "K"] * 9, {"Na": 9, "K": 9}),
    ],
)
def test_classes(read, labels, classes):
    data = read(table(labels))
    assert data.class_counts == classes
    assert data.dataset.classes.tolist() == list(data.labels.levels)
    assert data.notices == ()


def test_a_rare_spelling_is_merged(read, either_way):
    text = table(["Wren"] + ["wren", "tit"] * 100)
    data = read(text)
    assert data.class_counts == {"wren": 101, "tit": 100}
    assert "'Wren' (1 row) is read as 'wren'" in data.notices[0]
    assert len(read(text, letter_case="keep").class_counts) == 3


def test_two_common_spellings_are_ambiguous(read):
    text = table(["AA"] * 90 + ["Aa"] * 8 + ["b"] * 9)
    with pytest.raises(ValueError, match=r"'AA' and 'Aa'.*--letter-case"):
        read(text)
    assert read(text, letter_case="keep").class_counts == {"AA": 90, "Aa": 8, "b": 9}
    assert read(text, letter_case="merge").class_counts == {"AA": 98, "b": 9}


def test_genotypes_stay_apart_in_a_feature(read):
    data = read("g,class\n" + "AA,x\nAa,y\nAA,y\nAa,x\n" * 20 + "aa,x\n")
    assert data.features.columns[0].levels == ("AA", "Aa", "aa")
    assert data.notices == ()


def test_a_common_na_is_ambiguous(read):
    text = table(["NA", "EU", "AS"] * 9)
    with pytest.raises(ValueError, match="--na-text keep"):
        read(text)
    assert read(text, na_text="keep").class_counts["NA"] == 9
    assert read(text, na_text="blank").unlabelled == 9


def test_rows_with_no_label_are_counted(read, either_way):
    data = read(table(["a", "", *"ab" * 100, "NA", "b"]))
    assert data.unlabelled == 2
    assert data.rows[[0, 1, -1]].tolist() == [1, 3, 204]
    assert "Left out of the fit: 2 rows" in data.notices[0]
    assert "'NA' (1 row) is read as blank" in data.notices[1]
    assert len(data.typed().table) == 204


def test_a_repeated_header_is_not_a_class(iris, read):
    data = read(iris.text() * 2)
    assert set(data.class_counts.values()) == {100}
    assert any("header is repeated" in notice for notice in data.notices)


def test_a_row_of_totals_is_not_a_class(iris, read):
    data = read(iris.text() + "876.5,458.6,563.7,179.9,Total\n")
    iris.check(data)
    assert "'Total' is taken as a summary" in data.notices[0]
    assert data.unknowns.count == 0


def test_a_likely_typing_slip_is_pointed_out(read):
    assert "If it means 'setosa'" in read(table(["setosa", "other"] * 9 + ["setoas"])).notices[0]


def test_a_continuous_target_is_refused(iris, read):
    with pytest.raises(ValueError, match="'sl' looks continuous"):
        read(iris.text(), "sl")
    with pytest.raises(ValueError, match="looks continuous"):
        read(table(np.random.default_rng(0).integers(2000, 6000, 200)))


def test_many_numbered_classes_are_not_continuous(read):
    assert len(read(table([*range(100)] * 5)).class_counts) == 100


def test_limit_on_classes(read):
    with pytest.raises(ValueError, match="more than 2,000 different labels"):
        read(table([f"k{n}" for n in range(7000)]))


def test_a_heading_among_the_rows_is_not_a_class(read, either_way):
    data = read("class,x,y\n" + "a,1.5,2\n" * 40 + "Autumn,,\n" + "b,2.5,3\n" * 40 + "rare,1,\n")
    assert data.class_counts == {"a": 40, "b": 40, "rare": 1}
    assert "only 'Autumn' is taken as a note" in data.notices[0]
