"""SKOS vocabularies in Turtle, N-Triples or RDF/XML. Reading one fetches nothing."""

import re
from collections.abc import Iterator
from typing import Any

from keras_capsmlc.data import limits
from keras_capsmlc.data.columns.paths import clean_name
from keras_capsmlc.data.notices import built
from keras_capsmlc.data.opening import Content
from keras_capsmlc.data.vocabulary.languages import choose_language, in_language
from keras_capsmlc.errors import InputError
from keras_capsmlc.labels import Label, Labels
from keras_capsmlc.support.printable import printable, shortened

# Turtle's parser also reads N-Triples. JSON-LD is left out, since its contexts are fetched.
_SYNTAXES = dict.fromkeys(["ttl", "turtle", "nt", "n3"], "turtle")
_SYNTAXES |= dict.fromkeys(["rdf", "xml", "owl"], "xml")
_XML_START = re.compile(rb"\s*(<\?xml|<!DOCTYPE|<rdf:RDF)")
_TURTLE_START = re.compile(rb"^(@prefix|@base|PREFIX) +\S*[:<]|^<\S+> +<\S+> +\S.*\.\s*$", re.M)
# With no base of its own, a relative URI would depend on the working folder.
_BASE = "file:///vocabulary/"
_XL = "http://www.w3.org/2008/05/skos-xl#"


def rdf_syntax(content: Content) -> str | None:
    """Returns rdflib's name for the syntax of a file, or `None` if it is not RDF."""
    if not content.is_text:
        return None
    if content.suffix == "jsonld":
        raise InputError(f"{content.name}: JSON-LD is not read. Save it as Turtle or RDF/XML.")
    start = content.start().removeprefix("\ufeff".encode())
    if _XML_START.match(start):
        return "xml"
    return "turtle" if _TURTLE_START.search(start) else _SYNTAXES.get(content.suffix)


def read_skos(content: Content, syntax: str, language: str | None, named: bool = True) -> Labels:
    """Returns the concepts that are not deprecated, sorted by URI.

    Args:
        content: The open file.
        syntax: As `rdf_syntax` returned it.
        language: The language of the names to read.
        named: Whether names are wanted, or only parents.
    """
    from rdflib import OWL, RDF, SKOS, URIRef  # Imported on use, since few reads need it.

    graph = _parse(content, syntax)
    above: dict[Any, set[Any]] = {}
    links = [*graph.subject_objects(SKOS.broader)]
    links += [(child, parent) for parent, child in graph.subject_objects(SKOS.narrower)]
    schemes = set(graph.subjects(RDF.type, SKOS.ConceptScheme))
    for child, parent in links:
        if isinstance(parent, URIRef) and parent not in schemes:
            above.setdefault(child, set()).add(parent)
    retired = {c for c, mark in graph.subject_objects(OWL.deprecated) if str(mark) in ("true", "1")}
    linked = {*above, *(parent for parents in above.values() for parent in parents)}
    concepts = set(graph.subjects(RDF.type, SKOS.Concept))
    concepts |= {c for c in linked if not concepts or (c, SKOS.prefLabel, None) in graph}
    live = sorted((c for c in concepts - retired if isinstance(c, URIRef)), key=str)
    if not live:
        raise InputError(f"{content.name}: holds no skos:Concept that is in use.")

    names = {concept: _texts(graph, concept, "prefLabel") if named else [] for concept in live}
    tags = (tag for pairs in names.values() for tag, _ in pairs)
    language = choose_language(tags, language, content.name)
    labels = []
    for concept in live:
        name, *others = in_language(names[concept], language, or_any=True) or [""]
        others += in_language(_texts(graph, concept, "altLabel", "hiddenLabel"), language)
        notes = in_language(_texts(graph, concept, "definition", "scopeNote"), language)
        parents = sorted(map(_code, _live_parents(concept, above, retired)))
        synonyms = tuple(other for other in dict.fromkeys(others) if other != name)
        labels.append(Label(_code(concept), name, synonyms, " ".join(notes), tuple(parents)))
    return built(Labels, labels, content.name)


def _parse(content: Content, syntax: str) -> Any:
    import rdflib

    data = content.read(limits.MAX_DOCUMENT_SIZE + 1)
    if len(data) > limits.MAX_DOCUMENT_SIZE:
        raise limits.exceeded(content.name, "bytes of RDF", limits.MAX_DOCUMENT_SIZE, "Split it.")
    try:
        # Given bytes, rdflib opens nothing, and Python's XML parser loads no external entity.
        data = data.removeprefix("\ufeff".encode())
        return rdflib.Graph().parse(data=data, format=syntax, publicID=_BASE)
    except Exception as error:  # Its parsers raise many kinds, assertions among them.
        kind = "RDF/XML" if syntax == "xml" else "Turtle or N-Triples in UTF-8"
        cause = printable(shortened(str(error), 200))
        raise InputError(f"{content.name}: not valid {kind} ({cause}).") from None


def _texts(graph: Any, concept: Any, *properties: str) -> list[tuple[str, str]]:
    """Returns the language and text of each value, whether in plain SKOS or in SKOS-XL."""
    from rdflib import SKOS, Literal, URIRef

    found = []
    for name in properties:
        values = list(graph.objects(concept, SKOS[name]))
        for node in graph.objects(concept, URIRef(_XL + name)):
            values += graph.objects(node, URIRef(_XL + "literalForm"))
        found += sorted(
            ((value.language or "").lower(), " ".join(clean_name(value).split()))
            for value in values
            if isinstance(value, Literal)
        )
    return found


def _live_parents(concept: Any, above: dict[Any, set[Any]], retired: set[Any]) -> Iterator[Any]:
    """Passes over a deprecated parent to those above it."""
    queue = list(above.get(concept, ()))
    for parent in queue:
        if parent in retired:
            queue += above.get(parent, set()).difference(queue)
        else:
            yield parent


def _code(concept: Any) -> str:
    return clean_name(str(concept).removeprefix(_BASE)) or _BASE
