import json

import pytest

from keras_capsmlc.data import SAMPLE_PATH, Corpus, ReadOptions, Record
from keras_capsmlc.errors import InputError


def table(*cells):
    return "text\tlabels\n" + "".join(f"x\t{cell}\n" for cell in cells)


def labels(corpus, split="train"):
    return [record.labels for record in corpus.records(split)]


@pytest.fixture
def folder(write, tmp_path):
    def folder(files):
        for name, content in files.items():
            write(name, content)
        return Corpus(tmp_path)

    return folder


def test_a_spreadsheet_saved_by_excel(write):
    content = (
        "\ufeffOur books;;\r\nNo.;Description;Genres\r\n"
        '1;"Dragons; again";"Fiction > Fantasy; Health > Mind, Body"\r\n2;A novel;Fiction\r\n;;\r\n'
    )
    corpus = Corpus(write("books.csv", content))
    assert (corpus.splits, corpus.default_test_split) == (("train",), "train")
    assert labels(corpus) == [("Fiction", "Fantasy", "Health", "Mind, Body"), ("Fiction",)]
    assert corpus.hierarchy().edges == (("Fiction", "Fantasy"), ("Health", "Mind, Body"))


def test_a_name_under_two_parents_implies_neither(write):
    corpus = Corpus(write("a.tsv", table("Books > Fiction > Other", "Books > Fact > Other")))
    with pytest.warns(UserWarning, match="'Other'"):
        hierarchy = corpus.hierarchy()
    assert hierarchy.parents("Other") == ("Books",)
    assert all(hierarchy.close(names) == list(names) for names in labels(corpus))


def test_the_hierarchy_reads_neither_test_nor_train_again(folder, tmp_path):
    corpus = folder({"train.tsv": table("b > c"), "test.json": "{", "hierarchy.tsv": "a\tb\n"})
    labels(corpus)
    (tmp_path / "train.tsv").unlink()
    assert corpus.hierarchy().edges == (("a", "b"), ("b", "c"))
    assert corpus.default_test_split == "test"


def test_a_partial_read_does_not_cut_the_hierarchy(folder):
    corpus = folder({"train.tsv": table("a", "b > c")})
    next(corpus.records("train"))
    assert corpus.hierarchy().edges == (("b", "c"),)


def test_splits_share_the_label_separator(folder):
    corpus = folder({"train.tsv": table("a|Mind, Body"), "dev.tsv": table("Mind, Body")})
    assert labels(corpus, "validation") == [("Mind, Body",)]
    assert corpus.hierarchy() is None


def test_standard_input_can_be_read_twice(stdin):
    stdin(table("a|b"))
    corpus = Corpus("-")
    assert labels(corpus) == labels(corpus) == [("a", "b")]


@pytest.mark.parametrize("name", ["train-{}.tsv", "train/part{}.tsv", "part-{}.tsv"])
def test_shards_are_read_in_order(folder, name):
    shards = {name.format(number): table(number) for number in (10, 2)}
    assert labels(folder(shards | {"README.md": "", ".DS_Store": ""})) == [("2",), ("10",)]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], "no data files"),
        (["a.csv", "b.json"], "Found a.csv, b.json"),
        (["train.csv", "train.jsonl"], "could each be the train split"),
        (["dev_set.csv", "test_set.csv"], "Rename"),
        (["train_texts.csv", "train_labels.csv"], "could each be the train split"),
        (["a.csv", "notes/b.txt"], "Found a.csv, notes"),
        (["train.csv"], "no test split"),
    ],
)
def test_unclear_folders_get_a_message(folder, names, message):
    with pytest.raises(InputError, match=message):
        _ = folder(dict.fromkeys(names, "")).default_test_split


def test_a_missing_path_is_refused_on_opening(tmp_path):
    with pytest.raises(InputError, match="nothing: no such file"):
        Corpus(tmp_path / "nothing")


@pytest.mark.parametrize(
    ("name", "topics"),
    [
        ("BlurbGenreCollection_EN_{}.txt", "<topics>\n<d0>A & B</d0><d1>C</d1></topics>"),
        ("blurbs_{}.txt", '<topic d="0">A & B</topic>\n<topic d="1" label="True">C</topic>'),
    ],
)
def test_blurbs(folder, name, topics):
    book = (
        f'<book date="x">\n<title>T</title>\n<body>1 < 2\n& 3</body>{topics}<isbn>9</isbn></book>\n'
    )
    files = {name.format(split): book * 2 for split in ("train", "dev", "test")}
    corpus = folder(files | {"hierarchy.txt": "A & B\tC\nPoetry\n", "README.txt": ""})
    assert list(corpus.records("validation")) == [Record("T\n1 < 2\n& 3", ("A & B", "C"), "9")] * 2
    assert corpus.hierarchy().edges == (("A & B", "C"),)
    bodies = Corpus(corpus.name, ReadOptions(text_columns=("body",)))
    assert next(bodies.records("train")).text == "1 < 2\n& 3"
    misnamed = Corpus(corpus.name, ReadOptions(text_columns=("Body", "titel")))
    with pytest.raises(InputError, match="only 'title' and 'body'.*--text_columns"):
        list(misnamed.records("train"))


def test_wos(folder):
    files = {"X.txt": "one\rtwo\r", "YL1.txt": "0\r1\r", "YL2.txt": "0\r0\r", "Y.txt": "0\r1\r"}
    corpus = folder(files)
    assert labels(corpus) == [("0", "0.0"), ("1", "1.0")]
    assert corpus.hierarchy().parents("1.0") == ("1",)


def test_aapd(folder):
    files = {
        "text_train": "x\n",
        "label_train": "a b\n\n",
        "text_val": "x\ny\n",
        "label_val": "a\n",
    }
    corpus = folder(files)
    assert labels(corpus) == [("a", "b")]
    with pytest.raises(InputError, match="label_val: ends at line 1"):
        labels(corpus, "validation")


def test_eurlex(folder):
    document = {"celex_id": "3R1", "title": "T", "header": "H", "recitals": "R"}
    document |= {"main_body": ["1", "2"], "attachments": "A", "concepts": ["007"]}
    corpus = folder({f"{s}/3R1.json": json.dumps(document, indent=1) for s in ("train", "dev")})
    assert list(corpus.records("validation")) == [Record("T\nH\nR\n1\n2\nA", ("007",), "3R1")]


def test_rcv1(folder):
    line = "2286\tCCAT C15\tshares rose again today\n"
    corpus = folder({"train.txt": line, "test.txt": line, "rcv1.taxonomy": "Root\tCCAT\nCCAT\tC15"})
    assert labels(corpus, "test") == [("CCAT", "C15")]
    assert corpus.hierarchy().edges == (("CCAT", "C15"),)


def test_zhihu(folder):
    corpus = folder(
        {
            "question_train_set.txt": "1\tc1\tw1,w2\tc2\tw3\n-2\tc1\tw4\t\t\n",
            "question_topic_train_set.txt": "-2\t7\n1\t7,-8\n",
            "topic_info.txt": "7\t-8,9\tc1\tw1,w2\n9\t\tc1\tw1\n",
        }
    )
    expected = [Record("w1 w2 w3", ("7", "-8"), "1"), Record("w4", ("7",), "-2")]
    assert list(corpus.records("train")) == expected
    assert corpus.hierarchy().edges == (("-8", "7"), ("9", "7"))


def test_the_sample_is_small_and_consistent():
    assert sum(path.stat().st_size for path in SAMPLE_PATH.iterdir()) <= 1_000_000
    corpus = Corpus(SAMPLE_PATH)
    assert [len(labels(corpus, split)) for split in corpus.splits] == [4000, 500, 500]
    assert all(corpus.hierarchy().close(names) == list(names) for names in labels(corpus))


@pytest.mark.parametrize("name", ["{}_sample.tsv", "birds-{}-v2.tsv", "birds_{}.tsv"])
def test_splits_may_share_the_rest_of_their_names(folder, name):
    corpus = folder({name.format(split): table(split) for split in ("train", "val", "test")})
    assert [labels(corpus, split) for split in corpus.splits] == [
        [("train",)],
        [("val",)],
        [("test",)],
    ]


def test_the_hierarchy_and_the_vocabulary_may_have_the_splits_prefix(folder):
    files = {"b_train.tsv": table("a"), "b_taxonomy.csv": "top,a\n", "b_labels.txt": "a\nb\n"}
    corpus = folder(files)
    assert (corpus.hierarchy().edges, corpus.labels().codes) == ((("top", "a"),), ("a", "b"))


@pytest.mark.parametrize("name", ["train.tsv", "texts.tsv"])
def test_tuning_and_unlabelled_texts_are_set_aside(folder, tmp_path, name):
    corpus = folder({name: table("a"), "tuning.tsv": table("b"), "unlabelled.tsv": table("c")})
    assert (corpus.splits, labels(corpus)) == (("train",), [("a",)])
    assert corpus.unlabelled == (tmp_path / "unlabelled.tsv",)


def test_other_files_are_named(folder):
    files = ["train.tsv", "train_more.tsv", "test_predictions.tsv", "old/train.tsv", "README.md"]
    with pytest.warns(
        UserWarning, match="not read: 'old', 'test_predictions.tsv', 'train_more.tsv'."
    ):
        assert folder(dict.fromkeys(files, table("a"))).splits == ("train",)


@pytest.mark.parametrize("inside", ["", "train/"])
def test_a_folder_for_each_class(folder, inside):
    files = {"birds/owls/1.txt": "x", "training/1.txt": "y\nz\n", "licence/2": "w", "tuning/2": "w"}
    corpus = folder({inside + name: text for name, text in files.items()})
    assert [(record.text, record.labels) for record in corpus.records("train")] == [
        ("x", ("birds", "owls")),
        ("y\nz", ("training",)),
        ("w", ("licence", "tuning")),
    ]
    assert corpus.hierarchy().edges == (("birds", "owls"),)


def test_what_is_no_text_in_a_class_folder_is_named(folder):
    with pytest.warns(UserWarning, match=r"not read: 'a.3\.png'"):
        folder({"a/1.txt": "x", "b/2.txt": "y", "a/3.png": ""})


def test_several_paths_keep_their_own_columns_and_separators(write, tmp_path):
    write("old/train.csv", 'text,labels\nx,"a > b|Mind, Body"\n')
    write("old/test.csv", "text,labels\nz,a\n")
    new = write("new.csv", "tags;body\nc,d;y\n")
    told = []
    corpus = Corpus([tmp_path / "old", new], on_read=told.append)
    assert labels(corpus) == [("a", "b", "Mind, Body"), ("c", "d")]
    assert labels(corpus, "test") == [("a",)]
    assert corpus.hierarchy().edges == (("a", "b"),)
    assert [reading.columns["text"] for reading in told] == [["text"], ["body"]]
    with pytest.raises(InputError, match="only some have a test split"):
        _ = corpus.default_test_split
    with pytest.raises(InputError, match="each file once"):
        Corpus([new, str(new)])


@pytest.mark.parametrize("name", ["hierarchy.csv", "labels.csv"])
@pytest.mark.parametrize(("parent", "child"), [("1", "2"), ("Birds", "Owls")])
def test_a_table_of_ids_and_names_is_spelled_as_the_texts_are(folder, name, parent, child):
    corpus = folder({"train.tsv": table(child), name: "id,name,parent\n1,Birds,\n2,Owls,1\n"})
    assert corpus.hierarchy().edges == ((parent, child),)


def test_a_record_says_where_it_came_from(write):
    table = write("a.csv", 'text,labels\n"two\nlines",a\n\ny,b\n')
    lines = write("b.txt", "__label__a z\n")
    records = list(Corpus([table, lines]).records("train"))
    assert [x.where for x in records] == [
        f"{table}, line 2",
        f"{table}, line 5",
        f"{lines}, line 1",
    ]
    assert records[1] == Record("y", ("b",))


def test_annifs_validate_folder_is_the_validation_split(folder):
    files = {f"{x}/1.txt": x for x in ("train", "validate")}
    corpus = folder(files | {"train/1.tsv": "<urn:a>\tA", "validate/1.tsv": "<urn:b>\tB"})
    assert [labels(corpus, split) for split in ("train", "validation")] == [
        [("urn:a",)],
        [("urn:b",)],
    ]
