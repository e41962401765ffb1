"""An operator that relies on the defaults: `name ENDS WITH '.exe'`."""

from seshat.filters.operators import Operator, register
from seshat.filters.operators.value_sets import Substring


class EndsWith(Operator):
    name = "ends with"
    spellings = ("ENDS WITH",)
    negations = ("NOT ENDS WITH",)

    def test(self, literals):
        return lambda value: value.text.endswith(literals[0].text)

    def keys(self, literals):
        return [Substring(literals[0].text)]


register(EndsWith())
