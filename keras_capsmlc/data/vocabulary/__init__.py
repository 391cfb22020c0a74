"""Tables, SKOS and hierarchies in; `Labels` and `Hierarchy` out."""
