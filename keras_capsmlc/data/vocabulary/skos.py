"""SKOS vocabularies in Turtle, N-Triples, RDF/XML or JSON-LD. Reading one fetches nothing."""

import io
import json
import logging
import re
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any
from xml.etree import ElementTree

from keras_capsmlc.data.columns.cells import clean_name
from keras_capsmlc.data.input_file import SURROGATE, Content, reading
from keras_capsmlc.data.notices import listed, warn
from keras_capsmlc.data.vocabulary.languages import Tagged, choose_language, in_use, named_label
from keras_capsmlc.errors import InputError
from keras_capsmlc.labels import Labels

# Turtle's parser also reads N-Triples.
_SYNTAXES = dict.fromkeys(["ttl", "turtle", "nt", "n3"], "turtle") | {"jsonld": "json-ld"}
_SYNTAXES |= dict.fromkeys(["rdf", "xml", "owl"], "xml")
_STARTS = {
    "xml": re.compile(rb"\A\s*(<\?xml|<!DOCTYPE|<rdf:RDF)"),
    "json-ld": re.compile(rb'\A\s*[\[{].*"@(context|graph|id)"\s*:', re.DOTALL),
    "turtle": re.compile(rb"^(@prefix|@base|PREFIX) +\S*[:<]|^<\S+> +<\S+> +\S.*\.\s*$", re.M),
}
_KINDS = {"xml": "RDF/XML", "json-ld": "JSON-LD", "turtle": "Turtle or N-Triples in UTF-8"}
# With no base of its own, a relative URI would depend on the working folder.
_BASE = "file:///vocabulary/"
_BOM = "\ufeff".encode()
# ISO 25964 tells three kinds of broader and narrower term.
_KINDS_OF_LINK = ("", "Generic", "Partitive", "Instantial")
_BROADER = [link + kind for link in ("broader", "^narrower") for kind in _KINDS_OF_LINK]
_ANCESTORS = ("broaderTransitive", "^narrowerTransitive")
_MATCHES = [f"{kind}Match" for kind in ("exact", "close", "broad", "narrow", "related")]
_GROUPS = ("ConceptScheme", "Collection", "OrderedCollection", "ThesaurusArray", "ConceptGroup")
_WORDS = {"synonyms": ("altLabel", "hiddenLabel"), "description": ("definition", "scopeNote")}

_Links = Mapping[Any, set[Any]]


def rdf_syntax(content: Content) -> str | None:
    """Returns rdflib's name for the syntax of a file, or `None` if it is not RDF."""
    if content.kind != "text":
        return None
    start = content.start().removeprefix(_BOM)
    found = (syntax for syntax, pattern in _STARTS.items() if pattern.search(start))
    return next(found, _SYNTAXES.get(content.suffix))


def read_skos(content: Content, syntax: str, language: str | None) -> Labels:
    """Returns the concepts sorted by URI, with their names in `language` first."""
    graph = _Graph(_parse(content, syntax))
    above = graph.links(*_BROADER)
    _add_nearest(above, graph)
    groups = graph.of_type(*_GROUPS) | graph.links("member").keys()
    replacements = graph.links("isReplacedBy", "^replaces")
    retired = graph.links("isReplacedBy").keys() | graph.retired()
    concepts = _concepts(graph, above, retired) - groups
    if not (live := concepts - retired):
        raise InputError(f"{content.name}: holds no skos:Concept that is in use.")

    # A collection may stand between a concept and its children, and so may a retired concept.
    for member, collections in graph.links("^member").items():
        above[member] |= collections
    skipped = retired | groups
    nearest = {c: _reach(above[c], above, skipped) - skipped - {c} for c in live}
    parents = {c: set(filter(graph.is_uri, nearest[c])) for c in live}
    related = graph.links("related", "^related")
    for child, parent in _in_cycles(parents, content.name):
        parents[child].remove(parent)
        related[child].add(parent)
        related[parent].add(child)

    names = {c: graph.texts(c, "prefLabel") or graph.texts(c, "label") for c in concepts}
    language = choose_language((tag for c in live for tag, _ in names[c]), language, content.name)
    labels = []
    for concept in sorted(concepts, key=str):
        words = {role: graph.texts(concept, *kinds) for role, kinds in _WORDS.items()}
        links = {"parents": parents.get(concept, set()), "related": related[concept] & live}
        links["replaced_by"] = replacements[concept] & concepts if concept in retired else set()
        codes = {role: sorted(map(_code, others)) for role, others in links.items()}
        words |= {"name": names[concept], "notation": graph.texts(concept, "notation")}
        is_old = concept in retired
        labels.append(named_label(_code(concept), words, language, deprecated=is_old, **codes))
    return in_use(labels, is_thesaurus=True)


class _Graph:
    """Triples by their property's local name, so that plain SKOS and its extensions read alike."""

    def __init__(self, triples: Iterable[tuple[Any, Any, Any]]) -> None:
        import rdflib  # Imported on use, since few reads need it.

        self._rdflib = rdflib
        self._values: dict[str, dict[Any, list[Any]]] = defaultdict(dict)
        for subject, link, value in triples:
            if (name := _local(link)) == "member" and "skos" not in link:
                continue  # An organisation has members too, and is no collection.
            self._values[name].setdefault(subject, []).append(value)
            if not isinstance(value, rdflib.Literal):
                self._values[f"^{name}"].setdefault(value, []).append(subject)

    def is_uri(self, node: Any) -> bool:
        return isinstance(node, self._rdflib.URIRef)

    def links(self, *names: str) -> dict[Any, set[Any]]:
        """Returns where these properties lead from each node. As in SPARQL, `^` inverts one."""
        found = defaultdict(set)
        for name in names:
            for start, ends in self._values[name].items():
                found[start].update(ends)
        return found

    def of_type(self, *names: str) -> set[Any]:
        """Returns the members of these classes, and of their subclasses."""
        members, below = self.links("^type"), self.links("^subClassOf")
        kinds = [kind for kind in {*members, *below} if self.is_uri(kind) and _local(kind) in names]
        return {member for kind in _reach(kinds, below) for member in members[kind]}

    def retired(self) -> set[Any]:
        """Returns what is marked so by OWL, by the IPTC, by Finto or by the EU's vocabularies."""
        found = self.of_type("DeprecatedConcept")
        marks, states = self.links("deprecated", "retired"), self.links("status")
        found |= {x for x in marks if {str(m).lower() for m in marks[x]} - {"false", "0", ""}}
        states = {x: {_local(state).lower() for state in states[x]} for x in states}
        return found | {x for x in states if states[x] & {"deprecated", "retired"}}

    def texts(self, node: Any, *names: str) -> list[Tagged]:
        """Returns each value's language and text. A value may be a node, as in SKOS-XL."""
        found = []
        for name in names:
            values = list(self._values[name].get(node, ()))
            for form in ("literalForm", "value"):
                values += [text for each in values for text in self._values[form].get(each, ())]
            found += sorted(
                ((value.language or "").lower(), SURROGATE.sub("\ufffd", " ".join(value.split())))
                for value in values
                if isinstance(value, self._rdflib.Literal)
            )
        return found


def _concepts(graph: _Graph, above: _Links, retired: set[Any]) -> set[Any]:
    concepts, named = graph.of_type("Concept"), graph.links("prefLabel").keys()
    linked = {node for child, parents in above.items() if parents for node in (child, *parents)}
    placed = linked | graph.links("inScheme", "topConceptOf").keys()
    concepts |= (placed | retired) & named if concepts else placed
    matches = graph.links(*_MATCHES)
    # What is only matched is another vocabulary's, unless both are loose in one namespace.
    pairs = ((own, other) for own in matches for other in matches[own])
    apart = {b for a, b in pairs if a in placed or _namespace(a) != _namespace(b)}
    foreign = apart - matches.keys() - placed
    return set(filter(graph.is_uri, concepts - foreign))


def _add_nearest(above: dict[Any, set[Any]], graph: _Graph) -> None:
    """Gives a concept that states only its ancestors the nearest of them as its parents."""
    known = graph.links("^member", *_BROADER, *_ANCESTORS)
    for child, each in graph.links(*_ANCESTORS).items():
        if not above[child]:
            further = _reach([up for one in each - {child} for up in known[one]], known)
            above[child] = each.difference([child], further)


def _reach(start: Iterable[Any], links: _Links, through: Collection[Any] | None = None) -> set[Any]:
    """Returns `start` and all that the links lead to from there, perhaps only `through` some."""
    queue = list(found := set(start))
    for node in queue:
        if through is None or node in through:
            queue += (new := links.get(node, set()) - found)
            found |= new
    return found


def _in_cycles(parents: _Links, source_name: str) -> list[tuple[Any, Any]]:
    """Returns the links by which concepts are broader than themselves, which SKOS allows."""
    links = ((child, parent) for child in parents for parent in parents[child])
    if found := [(child, parent) for child, parent in links if child in _reach([parent], parents)]:
        names = listed(sorted({_code(child) for child, _ in found}), 4)
        warn(f"{source_name}: {names} are broader than each other, and are read as related.")
    return found


def _parse(content: Content, syntax: str) -> Any:
    import rdflib

    data = content.whole().removeprefix(_BOM)
    # It would log a traceback for each date that is none, and dates are not read.
    logging.getLogger("rdflib.term").setLevel(logging.ERROR)
    fault = f"not valid {_KINDS[syntax]}"
    with reading(content.name, fault), warnings.catch_warnings(action="ignore"):
        if syntax == "xml":
            # Expat refuses entities that swell a file, and loads none from elsewhere. rdflib would
            # join their pieces one by one, and take hours to meet that limit.
            data = ElementTree.tostring(ElementTree.fromstring(data))
            data = re.sub(rb"(<[\w:]+\s+)lang=", rb"\1xml:lang=", data)  # As the ACM writes it.
        elif syntax == "json-ld":
            json.loads(data, object_hook=lambda node: _refuse_fetching(node, content.name))
        graph = rdflib.Dataset(default_union=True) if syntax == "json-ld" else rdflib.Graph()
        graph.parse(io.BytesIO(data), format=syntax, publicID=_BASE)
        return list(graph.triples((None, None, None)))


def _refuse_fetching(node: dict[str, Any], name: str) -> dict[str, Any]:
    contexts = given if isinstance(given := node.get("@context"), list) else [given]
    if "@import" in node or not all(isinstance(each, dict | None) for each in contexts):
        raise InputError(
            f"{name}: its JSON-LD context lies elsewhere, and nothing is fetched. Save it as "
            "Turtle or RDF/XML."
        )
    return node


def _local(uri: Any) -> str:
    return str(uri).rpartition("#")[2].rpartition("/")[2]


def _namespace(uri: Any) -> str:
    return str(uri).removesuffix(_local(uri))


def _code(concept: Any) -> str:
    return clean_name(str(concept).removeprefix(_BASE)) or _BASE
