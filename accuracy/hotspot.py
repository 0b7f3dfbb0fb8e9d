"""The ledger against model-labelled port commits and follow-ups in HotSpot."""

from collections import Counter

from accuracy.inputs import Options, read_table, scan
from accuracy.tables import print_table, share

# How many commits of each of an entry's lists count, so that naming many earns nothing.
COUNTED = {"ported_by": 4, "fixed_by": 4, "suggested": 3}


def run(options: Options) -> None:
    clone, hotspot = options.history("hotspot")
    ledger = scan(options.binary, clone, "--preset", "hotspot", "--rev", hotspot["commit"])
    links = read_table(options.data / "hotspot-links.tsv", "port", "origin_sha", "port_sha")
    found = 0
    for link in links:
        entry = ledger.get((link["port"], link["origin_sha"]))
        if entry and any(link["port_sha"] in entry[key][:count] for key, count in COUNTED.items()):
            found += 1
        else:
            options.mistake("hotspot", link["port"], link["origin_sha"][:10], "not linked to", link["port_sha"][:10])
    levels = Counter(it["confidence"] for it in ledger.values() if (it["port"], it["state"]) == ("ppc64", "open"))
    print_table(
        "The ledger on HotSpot",
        ["Model-labelled links, linked or suggested", "Open for ppc64", "High confidence", "Medium", "Low"],
        [[share(found, len(links)), levels.total(), levels["high"], levels["medium"], levels["low"]]],
    )
