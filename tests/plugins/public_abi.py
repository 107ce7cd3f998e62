"""Cuts abidw's XML down to what the installed headers show. Usage: public_abi.py [BASELINE] <XML

With a baseline, it also leaves out the members that structs have gained at their end since.
libabigail's own rules will not do: one drops the parameters that point to a private struct, and
the other hides every other change to a struct that may grow.
"""
import sys
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

# These have no size stamp, and their size is compiled into programs or plugins.
FIXED = {"plait_bytes", "plait_field", "plait_setting", "plait_task", "plait_value"}


def hide_if_private(kind: Element) -> Element:
    if kind.tag != "class-decl" or "api/include/" in kind.get("filepath", ""):
        return kind
    known = {key: kind.attrib[key] for key in ("name", "is-struct", "id")}
    return Element(kind.tag, {**known, "is-declaration-only": "yes"})


def keep_public(abi: Element) -> None:
    """Leaves one unit, with the exported functions and the types that they reach."""
    kinds = {kind.attrib["id"]: kind for kind in abi.iterfind("abi-instr/*[@id]")}
    functions = {
        function.attrib["elf-symbol-id"].partition("@")[0]: function
        for function in abi.iterfind("abi-instr/function-decl[@elf-symbol-id]")
    }
    for name, function in functions.items():
        function.set("name", name)  # an alias has that of the internal function
    kept = [functions[name] for name in sorted(functions)]
    for element in kept:
        for part in element.iter():
            if part.get("type-id") in kinds:
                kept.append(hide_if_private(kinds.pop(part.attrib["type-id"])))
            for key in ("filepath", "line", "column"):
                part.attrib.pop(key, None)
    units = abi.findall("abi-instr")
    if not functions:
        sys.exit("the library has no debug information; build it with -g")
    for unit in units:
        abi.remove(unit)
    shape = {"address-size": units[0].attrib["address-size"], "language": "LANG_C11"}
    ElementTree.SubElement(abi, "abi-instr", shape, path="public").extend(kept)


def forget_growth(abi: Element, baseline: Element) -> None:
    structs = ".//class-decl[@size-in-bits]"
    released = {struct.attrib["name"]: struct for struct in baseline.iterfind(structs)}
    for struct in abi.iterfind(structs):
        name = struct.attrib["name"]
        if name in released and name not in FIXED:
            for member in struct[len(released[name]):]:
                struct.remove(member)
                struct.set("size-in-bits", released[name].attrib["size-in-bits"])


def main() -> None:
    abi = ElementTree.fromstring(sys.stdin.read())
    keep_public(abi)
    if len(sys.argv) > 1:
        forget_growth(abi, ElementTree.parse(sys.argv[1]).getroot())
    ElementTree.indent(abi)
    print(ElementTree.tostring(abi, encoding="unicode").replace('"', "'").replace(" />", "/>"))


if __name__ == "__main__":
    main()
