import gzip
import json

import pandas as pd
import pytest
import rdflib

from keras_capsmlc import InputError, Label, Labels
from keras_capsmlc.data import Corpus, ReadOptions, read_hierarchy, read_labels

BIRDS = Labels(
    [
        Label("007", "Birds"),
        Label("NA", "Swimmers, divers", description='Of "open" water'),
        Label("1.10", "Ducks", ("mallards", "teals"), "Dabbling birds", ("007", "NA")),
    ]
)
FRAME = pd.DataFrame(
    [(x.code, x.name, list(x.synonyms), x.description, list(x.parents)) for x in BIRDS],
    columns=["label", "name", "synonyms", "description", "parent"],
)


def joined(mark):
    return FRAME.assign(synonyms=FRAME.synonyms.str.join(mark), parent=FRAME.parent.str.join(mark))


TABLES = {
    "a.tsv": joined("|").to_csv(sep="\t", index=False),
    "commas.csv": joined(", ").to_csv(index=False),
    "excel.csv": "\ufeffOur birds;;\r\n;;\r\n" + joined("; ").to_csv(sep=";", index=False),
    "pandas.csv": FRAME.to_csv(),
    "spelled.csv": joined("\n")
    .set_axis(["Code", "Preferred label", "Alt labels", "Scope note", "Broader"], axis=1)
    .to_csv(index=False),
    "by_name.csv": FRAME.assign(parent=["", "", "Birds|Swimmers, divers"]).to_csv(index=False),
    "a_row_each.csv": FRAME.explode("parent").to_csv(index=False),
    "a.tsv.gz": gzip.compress(joined("|").to_csv(sep="\t").encode()),
    "a.jsonl": FRAME.to_json(orient="records", lines=True),
    "a.json": FRAME.to_json(orient="records", indent=1),
    "columns.json": FRAME.to_json(),
    "keyed.json": FRAME.set_index("label").to_json(orient="index"),
    "a.parquet": FRAME.to_parquet(),
}


@pytest.mark.parametrize("name", TABLES)
def test_every_table_gives_the_same_vocabulary(write, name):
    assert Labels.read(write(name, TABLES[name])) == BIRDS


def test_a_workbook_is_read_from_the_sheet_with_a_header(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame(["Read me"]).to_excel(book, sheet_name="Notes")
        joined("|").to_excel(book, sheet_name="Birds", startrow=2, startcol=1, index=False)
    assert read_labels(tmp_path / "a.xlsx") == BIRDS


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "owl\n\nducks, geese\nname\n"),
        ("a.csv", 'Label\nowl\n"ducks, geese"\nname\n'),
        ("a.csv", "label\nowl\nducks, geese\nname\n"),
        ("a.txt", "__label__owl\nducks, geese\nname"),
        ("a.json", '["owl", "ducks, geese", "name"]'),
        ("a.json", '{"labels": ["owl", "ducks, geese", "name"]}'),
    ],
)
def test_a_plain_list(write, name, content):
    assert read_labels(write(name, content)) == Labels(["owl", "ducks, geese", "name"])


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.json", '{"0": "Owl", "1": "Tit"}'), ("a.tsv", "0\tOwl\n1\tTit")]
    + [("a.csv", f"{header}\n0,Owl\n1,Tit") for header in ("id,name", "code,label")],
)
def test_numbers_get_their_names(write, name, content):
    assert read_labels(write(name, content)).names() == {"0": "Owl", "1": "Tit"}


def test_paths_are_spelled_as_in_a_corpus(write):
    labels = read_labels(write("labels.csv", "label,description\nBirds > Owls > Barn owl,Pale"))
    corpus = Corpus(write("a.csv", "text,labels\nx,Birds > Owls > Barn owl"))
    assert set(labels.codes) == set(next(corpus.records("train")).labels)
    assert labels.hierarchy == corpus.hierarchy()
    assert labels["Barn owl"].description == "Pale"


def test_annifs_tsv(write):
    content = "<urn:b:1>\towls\t598.9\n<urn:b:2>\t\t\n<urn:b:3>\tducks, geese\n"
    assert read_labels(write("a.tsv", content)) == Labels(
        [Label("urn:b:1", "owls"), Label("urn:b:3", "ducks, geese")]
    )


def test_annifs_csv(write):
    path = write("a.csv", "uri,notation,label_fi,label_en\nurn:b:1,5,pöllöt,owls\nurn:b:2,,,\n")
    assert read_labels(path, "fi") == Labels([Label("urn:b:1", "pöllöt")])
    assert read_labels(path, options=ReadOptions(language="fi")) == read_labels(path, "FI")
    with pytest.warns(UserWarning, match="'en', 'fi'.*--language"):
        assert read_labels(path).names() == {"urn:b:1": "owls"}
    with pytest.raises(InputError, match="'en', 'fi'.*--language='de'"):
        read_labels(path, "de")


SKOS = """
@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
@prefix xl: <http://www.w3.org/2008/05/skos-xl#> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix : <urn:b:> .
:all a skos:ConceptScheme ; skos:prefLabel "All"@en .
:1 a skos:Concept ; skos:prefLabel "birds"@en-GB, "Vögel"@de ; skos:narrower :2, :3 .
:2 a skos:Concept ; skos:prefLabel "owls"@en, "Eulen"@de ; skos:altLabel "Käuze"@de, "hooters"@en ;
   skos:definition "They hunt by night"@en .
:3 a skos:Concept ; skos:prefLabel "fowl"@en ; owl:deprecated true .
:4 a skos:Concept ; xl:prefLabel [ xl:literalForm "ducks"@en ] ; skos:broader :3 .
"""


@pytest.mark.parametrize(
    ("name", "syntax"),
    [("a.ttl", "turtle"), ("a.rdf", "xml"), ("a.xml", "pretty-xml"), ("a.nt", "nt")]
    + [("bare", syntax) for syntax in ("turtle", "xml", "nt")],
)
def test_skos(write, name, syntax):
    path = write(name, "\ufeff" + rdflib.Graph().parse(data=SKOS).serialize(format=syntax))
    assert list(read_labels(path, "en")) == [
        Label("urn:b:1", "birds"),
        Label("urn:b:2", "owls", ["hooters"], "They hunt by night", ["urn:b:1"]),
        Label("urn:b:4", "ducks", parents=["urn:b:1"]),
    ]
    assert [x.names for x in read_labels(path, "de")] == [
        ("Vögel",),
        ("Eulen", "Käuze"),
        ("ducks",),
    ]
    assert read_hierarchy(path).children("urn:b:1") == ("urn:b:2", "urn:b:4")


def test_an_external_entity_is_not_loaded(write):
    other = write("other.txt", "elsewhere")
    content = f"""<?xml version="1.0"?>
    <!DOCTYPE r:RDF [<!ENTITY b "urn:b:"> <!ENTITY other SYSTEM "{other.as_uri()}">]>
    <r:RDF xmlns:r="{rdflib.RDF}" xmlns="{rdflib.SKOS}">
    <Concept r:about="&b;1"><prefLabel>owls&other;</prefLabel></Concept></r:RDF>"""
    assert read_labels(write("a.rdf", content)).names() == {"urn:b:1": "owls"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "no labels"),
        ("a.csv", "label,name\n", "no labels"),
        ("a.csv", "Vogel,Farbe\nEule,braun\n", "line 1: expected a header"),
        ("a.csv", "synonyms,description\nx,y\n", "no column of labels"),
        ("a.csv", "label,name\n,Owl\nb,Tit\n", "line 2: no label"),
        ("a.csv", "label,name\na,Owl\na,Tit\n", "line 3: 'a' is called 'Tit'"),
        ("a.csv", "label,name\na,Ducks, geese\n", "line 2: 'geese' has no header"),
        ("a.csv", "label,parent\na,b\nb,a\n", "cycle"),
        ("a.csv", "label,name\na,Owl\nname,label\nTit,b\n", "line 3: a second header"),
        ("a.txt", "x" * 1001, "over the limit"),
        ("a.ttl", SKOS[:-9], "not valid Turtle"),
        ("a.rdf", "<?xml version='1.0'?><a>", "not valid RDF/XML"),
        ("a.ttl", "<urn:a> <urn:b> <urn:c> .", "no skos:Concept"),
        ("a.jsonld", json.dumps({"@context": "context.jsonld"}), "JSON-LD is not read"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_vocabularies_get_a_message(write, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_labels(write(name, content))


def test_a_column_that_could_be_of_use_is_named(write):
    with pytest.warns(UserWarning, match="not read: 'group', 'hint'"):
        read_labels(
            write("a.csv", "label,count,group,hint\nowl,3,birds,a bird that hunts by night")
        )


def test_a_folders_vocabulary_joins_its_hierarchy(write, tmp_path):
    write("train.csv", "text,labels\nx,1.10\n")
    assert Corpus(tmp_path).labels() is None
    write("labels.tsv", TABLES["a.tsv"])
    write("hierarchy.tsv", "animals\t007\n")
    assert Corpus(tmp_path).labels() == BIRDS
    assert Corpus(tmp_path).hierarchy().ancestors("1.10") == ("007", "NA", "animals")


def test_a_category_beside_an_id_and_a_name_is_not_the_label(write):
    with pytest.warns(UserWarning, match="not read: 'category'"):
        assert read_labels(write("a.csv", "id,name,category\n1,Owl,birds")).names() == {"1": "Owl"}
