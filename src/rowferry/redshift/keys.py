"""SQL that compares keys exactly, as MySQL's binary collations do."""

from rowferry.model.schema import Columns
from rowferry.model.types import Form
from rowferry.names import Refer
from rowferry.redshift.session import quote


def exact_terms(key: Columns, refer: Refer = quote) -> list[str]:
    """Returns terms that compare a key exactly. MD5 is added since Redshift ignores trailing blanks, and maybe case."""
    terms = []
    for name, type in key.items():
        terms.append(value := refer(name))
        if type.form is Form.TEXT:
            terms.append(f"MD5(RTRIM({value}))" if type.name == "CHAR" else f"MD5({value})")
    return terms


def exactly_equal(key: Columns, left: Refer, right: Refer) -> str:
    """The CASE keeps the planner from joining on the hash too, for which it would hash every row."""
    conditions = []
    for name, type in key.items():
        equal, *exactly = map("{} = {}".format, exact_terms({name: type}, left), exact_terms({name: type}, right))
        conditions += [equal, *(f"CASE WHEN {equal} THEN {each} END" for each in exactly)]
    return " AND ".join(conditions)
