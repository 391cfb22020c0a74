import gzip
import json
import re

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
        [Label("urn:b:1", "owls", notation="598.9"), Label("urn:b:3", "ducks, geese")]
    )


def test_annifs_csv(write):
    path = write("a.csv", "uri,notation,label_fi,label_en\nurn:b:1,5,pöllöt,owls\nurn:b:2,,,\n")
    [owls] = labels = read_labels(path, "fi")
    assert (owls.names, [each.code for each in labels.retired]) == (("pöllöt", "owls"), ["urn:b:2"])
    assert read_labels(path, options=ReadOptions(language="fi")) == read_labels(path, "FI")
    assert read_labels(path).names() == labels.names("en") == {"urn:b:1": "owls"}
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
    + [("a.jsonld", "json-ld"), ("a.json", "json-ld")]
    + [("bare", syntax) for syntax in ("turtle", "xml", "nt")],
)
def test_skos(write, name, syntax):
    path = write(name, "\ufeff" + rdflib.Graph().parse(data=SKOS).serialize(format=syntax))
    labels = read_labels(path, "en")
    assert [(x.code, x.names, x.description, x.parents) for x in labels] == [
        ("urn:b:1", ("birds", "Vögel"), "", ()),
        ("urn:b:2", ("owls", "Eulen", "hooters", "Käuze"), "They hunt by night", ("urn:b:1",)),
        ("urn:b:4", ("ducks",), "", ("urn:b:1",)),
    ]
    assert [x.name for x in read_labels(path, "de")] == ["Vögel", "Eulen", "ducks"]
    assert labels.is_thesaurus and labels.names("de") == read_labels(path, "de").names()
    assert read_hierarchy(path).children("urn:b:1") == ("urn:b:2", "urn:b:4")


def skos(write, triples):
    prefixes = {"": "urn:b:", "s": rdflib.SKOS, "dct": rdflib.DCTERMS, "rdfs": rdflib.RDFS}
    prefixes |= {"owl": rdflib.OWL, "rdf": rdflib.RDF, "xsd": rdflib.XSD}
    header = "".join(f"@prefix {name}: <{uri}> .\n" for name, uri in prefixes.items())
    return read_labels(write("a.ttl", header + triples))


def test_a_retired_concept_is_known_but_not_listed(write):
    labels = skos(
        write,
        """:new a s:Concept; s:prefLabel "radio"; s:related :tv, :old . :tv a s:Concept .
        :old a s:Concept; rdfs:label "wireless"; owl:deprecated true; dct:isReplacedBy :new .""",
    )
    assert labels.codes == ("urn:b:new", "urn:b:tv")
    assert [label.related for label in labels] == [("urn:b:tv",), ("urn:b:new",)]
    assert labels.resolve(["urn:b:old", "Wireless"]) == ["urn:b:new"]
    [old, *_] = Labels(["urn:b:old"]) | labels
    assert (old.deprecated, old.replaced_by) == (True, ("urn:b:new",))


def test_a_table_may_relate_and_replace_labels(write):
    labels = read_labels(write("a.csv", "label,related,replaced by\na,b,\nb,,\nc,,a|b\n"))
    assert (labels.codes, labels["a"].related) == (("a", "b"), ("b",))
    assert labels.resolve(["c"]) == ["a", "b"]


def test_what_else_skos_allows(write, caplog):
    labels = skos(
        write,
        """:Topic rdfs:subClassOf s:Concept .
        :1 a :Topic; s:prefLabel "birds"@en, "B1"; s:narrower :byDiet; dct:created "x"^^xsd:date;
           s:definition [ rdf:value "They have feathers"@en ]; s:exactMatch :theirs .
        :byDiet a s:Collection; s:prefLabel "by diet"@en; s:member :2 .
        :2 a :Topic; s:prefLabel "raptors"@en; s:hiddenLabel "rapters"@en .
        :3 a s:Concept; rdfs:label "owls"@en; s:broaderTransitive :1, :2 .
        :theirs a s:Concept; s:prefLabel "Aves"@la .""",
    )
    assert [(x.names, x.description, x.parents) for x in labels] == [
        (("birds", "B1"), "They have feathers", ()),
        (("raptors", "rapters"), "", ("urn:b:1",)),
        (("owls",), "", ("urn:b:2",)),
    ]
    assert not caplog.records


def test_concepts_that_are_broader_than_each_other_are_related(write):
    with pytest.warns(UserWarning, match="read as related"):
        labels = skos(write, ":1 s:broader :2 . :2 s:broader :1 . :3 s:broader :1 .")
    assert labels.hierarchy.edges == (("urn:b:1", "urn:b:3"),)
    assert labels["urn:b:1"].related == ("urn:b:2",)


@pytest.mark.parametrize(
    ("content", "flag"),
    [
        ("Our list\nNR;title;KOPF;UP\nb;x;Birds;\nb.1;y;Owls;b\n", "label=NR,name=Kopf,parent=UP"),
        ("Birds;b\nOwls;b.1\n", "name,label"),
        ("b: Birds\nb.1: Owls\n", "label,name"),
        ("alias,title,parents\nb,Birds,\nb.1,Owls,b\n", None),
        ("topic_id,topic_name,kind_id,kind_name\nb.1,Owls,b,Birds\n", None),
    ],
)
def test_a_flag_settles_what_the_columns_hold(write, content, flag):
    with pytest.raises(InputError, match="--vocabulary_columns") as refusal:
        read_labels(path := write("a.csv", content))
    flag = flag or re.search("--vocabulary_columns='(.*?)'", str(refusal.value))[1]
    labels = read_labels(path, options=ReadOptions(vocabulary_columns=flag))
    assert labels.names() == {"b": "Birds", "b.1": "Owls"}
    assert labels.hierarchy.edges == (("b", "b.1"),)


@pytest.mark.parametrize("path", ["Owls", "Birds > Owls"])
def test_a_line_may_give_an_id_and_a_name_or_a_path(write, path):
    labels = read_labels(write("a.txt", f"id://b   : Birds\nid://b-1 : {path}\n"))
    assert labels.names() == {"id://b": "Birds", "id://b-1": "Owls"}


@pytest.mark.parametrize("key", ["children", "subcategories"])
def test_a_tree_of_json_records(write, key):
    tree = [{"id": "b", "name": "Birds", key: [{"id": "o", "name": "Owls", key: []}]}]
    labels = read_labels(write("a.json", json.dumps(tree)))
    assert labels == Labels([Label("b", "Birds"), Label("o", "Owls", parents="b")])


def test_a_comma_in_some_names_is_no_separator_between_given_columns(write):
    path, options = (
        write("a.txt", "n1 owl, barn\nn2 tit\n"),
        ReadOptions(vocabulary_columns="label,name"),
    )
    assert read_labels(path, None, options).names() == {"n1": "owl, barn", "n2": "tit"}


@pytest.mark.parametrize(
    "content",
    [
        "Owls\nBT Birds\nNT Barn owls\n",
        "Owls\n BT: Birds; Hunters\n",
        "Owls BT Birds\n",
        "a\n  b\n",
    ],
)
def test_an_outline_is_no_list_of_labels(write, content):
    for known in ([], ["Owls"]):
        with pytest.raises(InputError, match="--vocabulary_columns=label.*BT and NT"):
            read_labels(path := write("a.txt", content), known=known)
    labels = read_labels(path, None, ReadOptions(vocabulary_columns="label"))
    assert [*labels.codes] == [line.strip() for line in content.splitlines()]


@pytest.mark.parametrize("line", ["{} {}", "{} ({})", "{}: {}", "{}    {}"])
def test_a_list_with_counts_needs_a_flag(write, line):
    path = write("a.txt", line.format("barn owl", 12) + "\n" + line.format("tit", 7))
    with pytest.raises(InputError, match="'label,'"):
        read_labels(path)
    labels = read_labels(path, None, ReadOptions(vocabulary_columns="label,"))
    assert labels == Labels(["barn owl", "tit"])


def test_names_that_only_look_like_counts_or_markers(write):
    assert len(read_labels(write("a.txt", "BT Group\nWindows 10\na\nb\nc\n"))) == 5
    assert len(read_labels(write("a.txt", "Year 1\nYear 2\n"), known=["Year 1"])) == 2


def test_a_status_may_retire_a_label(write):
    assert read_labels(write("a.csv", "label,status\na,1\nb,Deprecated\n")).codes == ("a",)


def test_short_descriptions_name_codes(write):
    assert read_labels(write("a.csv", "Code,Description\n01,Owls\n")).names() == {"01": "Owls"}


@pytest.mark.parametrize("content", ["label,name\n1,Owl\n", "1\tOwl\n"])
def test_a_vocabulary_with_none_of_the_texts_labels_needs_a_flag(write, content):
    assert read_labels(path := write("a.csv", content), known=["owl"]).codes == ("1",)
    with pytest.raises(InputError, match="none of the texts' labels") as refusal:
        read_labels(path, known=["Tit"])
    flag = re.search("--vocabulary_columns='(.*?)'", str(refusal.value))[1]
    settled = read_labels(path, None, ReadOptions(vocabulary_columns=flag), ["Tit"])
    assert settled == read_labels(path, known=["Tit"], may_be_new=True) == read_labels(path)


SWELLING = (
    '<!DOCTYPE a [<!ENTITY e0 "owl">'
    + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    + "]><a>&e9;</a>"
)


def test_an_external_entity_is_not_loaded(write):
    other = write("other.txt", "elsewhere")
    content = f"""<?xml version="1.0"?>
    <!DOCTYPE r:RDF [<!ENTITY b "urn:b:"> <!ENTITY other SYSTEM "{other.as_uri()}">]>
    <r:RDF xmlns:r="{rdflib.RDF}" xmlns="{rdflib.SKOS}">
    <Concept r:about="&b;1"><prefLabel>owls&other;</prefLabel></Concept></r:RDF>"""
    with pytest.raises(InputError, match="undefined entity &other;"):
        read_labels(write("a.rdf", content))
    assert read_labels(write("a.rdf", content.replace("&other;", ""))).codes == ("urn:b:1",)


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
        ("a.csv", "label,parent\n823,\n824,8.23E+02\n", "line 3: '8.23E.02'.* no row"),
        ("a.csv", "label,count\nowl,3\nTotal,3\n", "line 3: 'Total' .* sums.*'label=label'"),
        ("a.csv", "label,name\na,Owl\nname,label\nTit,b\n", "line 3: a second header"),
        ("a.txt", "x" * 1001, "over the limit"),
        ("a.ttl", SKOS[:-9], "not valid Turtle"),
        ("a.rdf", "<?xml version='1.0'?><a>", "not valid RDF/XML"),
        ("a.ttl", "<urn:a> <urn:b> <urn:c> .", "no skos:Concept"),
        ("a.jsonld", json.dumps({"@context": "context.jsonld"}), "nothing is fetched"),
        ("a.jsonld", json.dumps([{"a": {"@context": [{"@import": "c"}]}}]), "nothing is fetched"),
        ("a.csv", "code,name,up\n1,Birds,\n2,Owls,1\n", "--vocabulary_columns='parent=up'"),
        ("a.csv", "code,name,BT\nb,Birds,NULL\no,Owls,b\n", "--vocabulary_columns='parent=BT'"),
        ("a.tsv", "<urn:a>\t598.9\towls\n", "--vocabulary_columns"),
        ("a.txt", "B01  Birds\nB02  Fish\n", "more than one label's name"),
        ("a.csv", "label,wording\n01,Birds\n", "no names.*'name=wording'"),
        ("a.txt", "Birds\n  Owls\n  Tits\n", "indented"),
        ("a.rdf", SWELLING, "amplification"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_vocabularies_get_a_message(write, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_labels(write(name, content))


def test_a_column_that_could_be_of_use_is_named(write):
    with pytest.warns(UserWarning, match="'hint' is not read.*description=hint"):
        read_labels(write("a.csv", "label,count,hint\nowl,3,a bird that hunts by night"))


def test_a_folders_vocabulary_joins_its_hierarchy(write, tmp_path):
    write("train.csv", "text,labels\nx,1.10\n")
    assert Corpus(tmp_path).labels() is None
    write("labels.tsv", TABLES["a.tsv"])
    write("hierarchy.tsv", "animals\t007\n")
    assert Corpus(tmp_path).labels() == BIRDS
    assert Corpus(tmp_path).hierarchy().ancestors("1.10") == ("007", "NA", "animals")


def test_a_category_beside_an_id_and_a_name_is_not_the_label(write):
    with pytest.raises(InputError, match="'parent=category', and otherwise .*'label=id'"):
        read_labels(path := write("a.csv", "id,name,category\n1,Owl,birds"))
    labels = read_labels(path, options=ReadOptions(vocabulary_columns="parent=category"))
    assert labels == Labels([Label("1", "Owl", parents=["birds"])])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", "<urn:b:1>\towls\t598.90\n<urn:b:2>\teels\n"),
        ("a.csv", "uri,notation,label_en\nurn:b:1,598.90,owls\nurn:b:2,,eels\n"),
        (
            "a.ttl",
            f"""@prefix s: <{rdflib.SKOS}> .
            <urn:b:1> a s:Concept; s:prefLabel "owls"; s:notation "598.90"^^<urn:b:class> .
            <urn:b:2> a s:Concept; s:prefLabel "eels" .""",
        ),
    ],
)
def test_notations_are_kept(write, name, content):
    found = [(x.code, x.names, x.notation) for x in read_labels(write(name, content))]
    assert found == [("urn:b:1", ("owls",), "598.90"), ("urn:b:2", ("eels",), "")]


@pytest.mark.parametrize("name", ["Titles", "names", "genres", "parents", "Index", "definitions"])
@pytest.mark.parametrize("code", ["<urn:b:{}>", "http://b.org/{}", "0{}", "B{}"])
def test_a_first_subject_may_be_named_like_a_column(write, code, name):
    names = {code.format(1): name, code.format(2): "eels"}
    labels = read_labels(write("a.tsv", "".join(f"{x}\t{names[x]}\n" for x in names)))
    assert labels.names() == {x.strip("<>"): names[x] for x in names}


@pytest.mark.parametrize("mark", "\t,")
@pytest.mark.parametrize("last", ["Barn owls", "Fish > Cod"])
@pytest.mark.parametrize(
    "first",
    [("books", name) for name in ("titles", "Labels", "genres", "Index", "parents", "definitions")]
    + [("AB12", "Names"), ("body", "titles"), ("genre", "Genres"), ("index", "Price indices")],
)
def test_a_first_row_that_may_be_a_header_or_a_label_needs_a_flag(write, first, last, mark):
    rows = [first, ("fish", "Fish"), ("other", last)]
    path = write("a.csv", "".join(mark.join(row) + "\n" for row in rows))
    with pytest.raises(InputError, match="a header or a label.*--vocabulary_columns=label,name"):
        read_labels(path)
    labels = read_labels(path, None, ReadOptions(vocabulary_columns="label,name"))
    assert (labels.codes, labels[first[0]].name) == ((first[0], "fish", "other"), first[1])
    headed = ReadOptions(vocabulary_columns="label={},name={}".format(*first))
    assert read_labels(path, None, headed).codes == ("fish", "other")


@pytest.mark.parametrize(("first", "known"), [("Titles", []), ("Index", []), ("genre", ["genre"])])
def test_a_lists_first_line_may_be_a_label(write, first, known):
    with pytest.raises(InputError, match="a header or a label.*--vocabulary_columns"):
        read_labels(path := write("a.txt", f"{first}\nowl\n"), known=known)
    assert read_labels(path, None, ReadOptions(vocabulary_columns="label")).codes == (first, "owl")


@pytest.mark.parametrize(
    "content",
    [
        "category\nowl\n",
        "class_name\nowl\n",
        ",name\n0,owl\n",
        "label,colour\nowl,brown\n",
        "tag,count\nowl,12\n",
        "name,description,colour\nowl,Hoots,brown\n",
        "level 1,level 2\nowl,\n",
        '[{"name": "owl", "colour": "brown"}]',
    ],
)
def test_a_sure_header_needs_no_flag(write, content):
    assert read_labels(write("a.txt", content)).codes == ("owl",)


def test_labelled_texts_are_no_vocabulary(write):
    with pytest.raises(InputError, match="labelled texts, which are for --data"):
        read_labels(write("a.csv", "text,labels\nx,owl\n"))


@pytest.mark.parametrize(
    ("header", "codes", "names"),
    [
        ("", ["urn:b:1", "urn:b:2"], ["Age", "Age > 65"]),
        ("uri\tname\n", ["urn:b:1", "urn:b:2"], ["Age > 18", "Age > 65"]),
        ("code\tname\n", ["1", "2"], ["Infants", "Age > 65"]),
    ],
)
@pytest.mark.parametrize("mark", "\t;")
def test_a_name_may_hold_an_arrow(write, header, codes, names, mark):
    content = header + "".join(f"{x}\t{y}\n" for x, y in zip(codes, names, strict=True))
    labels = read_labels(write("a.tsv", content.replace("\t", mark)))
    assert labels == Labels(map(Label, codes, names))


@pytest.mark.parametrize("encoding", ["iso-8859-2", "utf-16"])
def test_rdf_xml_is_in_the_encoding_that_it_declares(write, encoding):
    content = f"""<?xml version="1.0" encoding="{encoding}"?>
    <r:RDF xmlns:r="{rdflib.RDF}" xmlns="{rdflib.SKOS}">
    <Concept r:about="urn:b:1"><prefLabel>żółw</prefLabel></Concept></r:RDF>"""
    assert read_labels(write("a.rdf", content.encode(encoding))).names() == {"urn:b:1": "żółw"}


def test_a_concept_that_is_matched_or_has_members_stays_one(write):
    labels = skos(
        write,
        """<http://b.org/1> a s:Concept; s:relatedMatch <http://b.org/2>, <http://c.org/1> .
        <http://b.org/2> a s:Concept . <http://c.org/1> a s:Concept .
        :club a s:Concept; <http://schema.org/member> :ann . :ann a s:Concept .""",
    )
    assert labels.codes == ("http://b.org/1", "http://b.org/2", "urn:b:ann", "urn:b:club")
    assert not labels.hierarchy.edges
