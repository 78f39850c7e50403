"""Streams the elements of an XML file. Entities are never resolved, and nothing is fetched."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any

from lxml import etree

from wherenext.errors import InputError
from wherenext.readers.shared.columns import simplify
from wherenext.readers.shared.inputs import File


def elements(file: File, names: Sequence[str]) -> Iterator[Any]:
    """Yield each complete element with one of these names, in any namespace."""
    if b"<!ENTITY" in file.head:
        raise InputError(
            f"{file.label} declares XML entities, which wherenext does not resolve. Remove its "
            "DOCTYPE, or export it again."
        )
    with file.open() as stream:
        # Some apps write a blank line before the XML declaration.
        stream.read(len(file.head) - len(file.head.lstrip()))
        parser = etree.iterparse(
            stream,
            tag=[f"{{*}}{name}" for name in names],
            resolve_entities=False,
            no_network=True,
            remove_blank_text=True,
            remove_comments=True,
            collect_ids=False,
        )
        try:
            yield from map(itemgetter(1), parser)
        except etree.XMLSyntaxError as error:
            raise InputError(
                f"{file.label}, line {error.lineno}: the XML is damaged or nested too deeply "
                f"({error.msg}). Export it again."
            ) from error


@lru_cache(maxsize=1024)
def kind_of(tag: Any) -> str:
    """Return an element's name without namespace, case or punctuation."""
    return simplify(str(tag).rpartition("}")[2])


def discard_before(element: Any) -> None:
    """Free the elements that come before this one in its parent."""
    parent = element.getparent()
    if parent is not None:
        del parent[: parent.index(element)]
