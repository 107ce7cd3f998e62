"""Prints an ABI without the members that its structs have gained at their end since a baseline.

Usage: ungrow.py BASELINE ABI. abidiff's own rule for this hides every other change to a struct.
"""
import sys
from xml.etree import ElementTree

# These have no size stamp, and their size is compiled into programs or plugins.
FIXED = {"plait_bytes", "plait_field", "plait_setting", "plait_task", "plait_value"}


def ungrow(baseline: str, current: str) -> str:
    released = {
        struct.attrib["name"]: struct
        for struct in ElementTree.parse(baseline).iterfind(".//class-decl[@size-in-bits]")
    }
    abi = ElementTree.parse(current).getroot()
    for struct in abi.iterfind(".//class-decl[@size-in-bits]"):
        name = struct.attrib["name"]
        if name in released and name not in FIXED:
            added = struct.findall("data-member")[len(released[name].findall("data-member")):]
            for member in added:
                struct.remove(member)
                struct.set("size-in-bits", released[name].attrib["size-in-bits"])
    return ElementTree.tostring(abi, encoding="unicode").replace('"', "'")


print(ungrow(sys.argv[1], sys.argv[2]))
