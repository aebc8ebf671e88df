"""Guesses from a field's name that it holds personal data."""

import re
from dataclasses import replace
from itertools import pairwise

from validator.contract.shape import EACH, FieldPath, FieldType, Shape

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PERSONAL = {
    *("email", "emails", "phone", "phones", "telephone", "msisdn", "ssn", "passport", "iban", "password", "ip"),
    *("street", "surname", "username", "firstname", "lastname", "fullname", "middlename", "givenname", "familyname"),
    *("dob", "birthday", "birthdate", "ofbirth", "gender", "cardnumber", "creditcard", "taxid", "nationalid"),
    *("address", "postcode", "zip", "zipcode", "postalcode", "latitude", "longitude", "mobilenumber"),
}
_PEOPLE = {"user", "customer", "person", "contact", "patient", "employee", "recipient", "author", "buyer", "member"}
# A name that ends in one of these only describes personal data, as `email_status` does.
_ABOUT = {"type", "kind", "status", "count", "at", "country", "verified"}


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def sounds_personal(path: FieldPath) -> bool:
    *parents, words = [words_of(step) for step in path if step != EACH] or [[]]
    if not words or words[-1] in _ABOUT:
        return False
    around = {*words, *(parents[-1] if parents else ())}
    if words[-1] == "name" and not _PEOPLE.isdisjoint(word.removesuffix("s") for word in around):
        return True
    return _has_personal_word(words) or (words[0] == "line" and "address" in around)


def is_near_personal(path: FieldPath) -> bool:
    """Matches more than `sounds_personal`: it is also true of `gender_type` and `passport.kind`."""
    return any(_has_personal_word(words_of(step)) for step in path)


def _has_personal_word(words: list[str]) -> bool:
    return not _PERSONAL.isdisjoint((*words, *map("".join, pairwise(words))))


def with_pii_hints(shape: Shape, path: FieldPath = ()) -> Shape:
    if shape.fields or shape.element is not None:
        fields = {name: with_pii_hints(field, (*path, name)) for name, field in shape.fields.items()}
        return replace(shape, fields=fields, element=shape.element and with_pii_hints(shape.element, (*path, EACH)))
    is_personal = shape.constraints.format in ("email", "idn-email") or sounds_personal(path)
    return replace(shape, pii=True) if is_personal and shape.type is not FieldType.BOOLEAN else shape
