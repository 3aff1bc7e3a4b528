"""Short ways to write many cases."""


def each(template, *values):
    """Make one case for each value, by putting it in place of § in the template."""
    return [template.replace("§", value) for value in values]


def lines(text):
    """Cases are separated by line breaks and by semicolons."""
    return [case.strip() for line in text.splitlines() for case in line.split(";") if case.strip()]


def unary(name, domain="m"):
    """The standard cases for an elementwise function of one tensor."""
    return [f"t.{name}({domain})", f"{domain}.clone().{name}_()"] + [
        f"{x}.{name}()" for x in ("s", "none", "edge", "huge", "wild", "ints", "bytes")
    ]
